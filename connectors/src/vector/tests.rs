use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Copy)]
struct Probe(Word, u8, u64);

impl Kernel for Probe {
    type Output = (u64, u64, u64, Vec<u32>, Vec<u8>);

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) -> Self::Output {
        let Probe(word, byte, bits) = self;
        let mut positions = [0; WORD];
        vectors.positions(bits, 640, &mut positions);
        let positions = positions[..bits.count_ones() as usize].to_vec();
        let kept = vectors.without(&word, bits)[..bits.count_zeros() as usize].to_vec();
        (vectors.equal(&word, byte), vectors.controls(&word), vectors.odd_prefixes(bits), positions, kept)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_instruction_set_agrees_with_a_loop(word: Word, at in 0..WORD, bits: [u64; 3], density in 0..4usize) {
        let bits = [bits[0] & bits[1] & bits[2], bits[0], bits[0] | bits[1] | bits[2], !0][density];
        let collect = |test: &dyn Fn(usize) -> bool| (0..WORD).filter(|at| test(*at)).map(|at| 1u64 << at).sum::<u64>();
        let expected = (
            collect(&|index| word[index] == word[at]),
            collect(&|index| word[index] < 0x20),
            collect(&|index| (bits << (63 - index)).count_ones() % 2 == 1),
            (0..64).filter(|index| bits >> index & 1 == 1).map(|index| 640 + index).collect::<Vec<u32>>(),
            (0..WORD).filter(|index| bits >> index & 1 == 0).map(|index| word[index]).collect::<Vec<u8>>(),
        );
        for found in run_on_each(Probe(word, word[at], bits)) {
            prop_assert_eq!(&found, &expected);
        }
    }
}
