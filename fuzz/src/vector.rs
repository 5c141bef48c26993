//! Each instruction set that this processor has, against a loop over bytes and the usual Snappy decoder.

use thalweg_connectors::fuzzing::{Kernel, SnappyPage, Vectors, WORD, for_each_word, line_breaks, run_on_each};

#[derive(Clone, Copy)]
struct Search<'a> {
    text: &'a [u8],
    byte: u8,
}

/// Mostly positions in the text.
#[derive(Debug, Default, PartialEq)]
struct Found {
    equal: Vec<u32>,
    controls: Vec<u32>,
    /// After an odd number of the byte, as within quotes.
    within: Vec<u32>,
    /// The text without the byte.
    others: Vec<u8>,
}

impl Kernel for Search<'_> {
    type Output = Found;

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) -> Found {
        let (mut found, mut open) = (Found::default(), 0);
        for_each_word(
            self.text,
            #[inline(always)]
            |base, word| {
                let equal = vectors.equal(word, self.byte);
                let within = vectors.odd_prefixes(equal) ^ open;
                open = ((within as i64) >> 63) as u64;
                let own = u64::MAX >> (base + WORD).saturating_sub(self.text.len());
                found.others.extend(&vectors.without(word, equal)[..(own & !equal).count_ones() as usize]);
                let lists = [&mut found.equal, &mut found.controls, &mut found.within];
                for (list, bits) in lists.into_iter().zip([equal, vectors.controls(word), within]) {
                    let mut positions = [0; WORD];
                    vectors.positions(bits, base as u32, &mut positions);
                    list.extend(
                        positions[..bits.count_ones() as usize].iter().filter(|at| **at < self.text.len() as u32),
                    );
                }
            },
        );
        found
    }
}

pub fn run(data: &[u8]) {
    let [byte, text @ ..] = data else { return };
    let mut expected = Found::default();
    for (at, own) in (0..).zip(text) {
        expected.equal.extend((own == byte).then_some(at));
        expected.others.extend((own != byte).then_some(own));
        expected.controls.extend((*own < 0x20).then_some(at));
        expected.within.extend((expected.equal.len() % 2 == 1).then_some(at));
    }
    run_on_each(Search { text, byte: *byte }).iter().for_each(|found| assert_eq!(found, &expected));
    for packed in [text, &snap::raw::Encoder::new().compress_vec(&text.repeat(2)).unwrap()] {
        let is_modest = snap::raw::decompress_len(packed).is_ok_and(|length| length < 1 << 20);
        let expected = is_modest.then(|| snap::raw::Decoder::new().decompress_vec(packed).ok()).flatten();
        run_on_each(SnappyPage { before: &[], packed })
            .iter()
            .for_each(|found| assert!(packed.is_empty() || *found == expected));
    }
    let ends = text.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count();
    assert_eq!(line_breaks(text) as usize, ends - text.windows(2).filter(|pair| pair == b"\r\n").count());
}
