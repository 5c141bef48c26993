//! Huge pages make a run that holds many rows up to a third faster, but add some 60 MiB to one that holds few.

#![allow(unsafe_code)]

/// A refusal costs only speed or memory, so it is ignored.
pub fn use_huge(wanted: bool) {
    // SAFETY: this request takes only numbers, and changes how memory is mapped, never what it holds.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, libc::c_ulong::from(!wanted), 0_u64, 0_u64, 0_u64);
    }
}
