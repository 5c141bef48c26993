//! Codes for how an English name sounds.

use super::Function;
use super::rows::Out;

/// The length of a code.
const LENGTH: usize = 4;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "soundex(text)",
        help: "The American Soundex code of the ASCII letters, or `0000` if there are none.",
        examples: &[("soundex('Ashcraft')", "A261"), ("soundex('Pfister')", "P236")],
        bind: |call| call.rows([call.text(0)])?.texts(|row, out| soundex(row.text(0), out)),
    },
    Function {
        signature: "double_metaphone(text[, alternate, if_empty])",
        help: "Lawrence Philips' code of up to four letters: the primary one, or the other if `alternate` is 1. \
               If the code is empty and `if_empty` is 1, it gives the text itself.",
        examples: &[
            ("double_metaphone('Schmidt') || ' ' || double_metaphone('Schmidt', 1, 0)", "XMT SMT"),
            ("double_metaphone('Filipowicz', 0, 0)", "FLPT"),
            ("double_metaphone('123', 0, 1)", "123"),
        ],
        bind: |call| {
            call.rows([call.text(0), call.integer_or(1, 0), call.integer_or(2, 0)])?.texts(|row, out| {
                let code = metaphone(row.text(0), row.integer(1) != 0);
                out.push(if code.is_empty() && row.integer(2) != 0 { row.text(0) } else { &code });
            })
        },
    },
];

fn soundex(text: &str, out: &mut Out) {
    /// By letter. A vowel, `0`, parts two equal codes, and `-` does not.
    const CODES: &[u8; 26] = b"0123012-02245501262301-202";
    let code = |letter: u8| CODES[usize::from(letter - b'A')];
    let mut letters = text.bytes().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_uppercase());
    let Some(initial) = letters.next() else { return out.push("0000") };
    let mut before = code(initial);
    let codes =
        letters.map(code).filter(|&next| next != b'-' && std::mem::replace(&mut before, next) != next && next != b'0');
    out.bytes.extend([initial].into_iter().chain(codes).chain([b'0'; LENGTH]).take(LENGTH));
}

fn metaphone(text: &str, alternate: bool) -> String {
    let byte = |letter: char| u8::try_from(letter).unwrap_or(b'?');
    let letters: Vec<u8> = text.chars().flat_map(char::to_uppercase).map(byte).collect();
    let is_slavic = letters.contains(&b'W') || letters.contains(&b'K') || letters.windows(2).any(|two| two == b"CZ");
    let mut word = Word { letters: &letters, at: 0, is_slavic };
    word.at = usize::from(word.has(0, "GN|KN|PN|WR|PS"));
    let mut code = String::new();
    while word.at < letters.len() && code.len() < LENGTH {
        let (primary, other, used) = word.sound();
        code += if alternate { other } else { primary };
        word.at += used;
    }
    code.truncate(LENGTH);
    code
}

/// The primary code, the alternate one, and how many letters they stand for.
type Sound = (&'static str, &'static str, usize);

fn only(code: &'static str, used: usize) -> Sound {
    (code, code, used)
}

/// Capitals, and the place of the one to be coded.
struct Word<'a> {
    letters: &'a [u8],
    at: usize,
    is_slavic: bool,
}

impl Word<'_> {
    /// Whether one of the choices starts this far from the current letter. Blanks follow the word's end.
    fn has(&self, distance: isize, choices: &str) -> bool {
        let Some(start) = self.at.checked_add_signed(distance) else { return false };
        let is_at = |(letter, at): (u8, usize)| letter == *self.letters.get(at).unwrap_or(&b' ');
        choices.split('|').any(|choice| choice.bytes().zip(start..).all(is_at))
    }

    fn starts(&self, choices: &str) -> bool {
        self.has(-(self.at as isize), choices)
    }

    fn ends(&self, choices: &str) -> bool {
        choices.split('|').any(|choice| self.letters.ends_with(choice.as_bytes()))
    }

    fn vowel(&self, distance: isize) -> bool {
        self.has(distance, "A|E|I|O|U|Y")
    }

    fn left(&self) -> usize {
        self.letters.len() - self.at - 1
    }

    fn is_germanic(&self) -> bool {
        self.starts("VAN |VON |SCH")
    }

    /// Two letters if one of these follows, else one.
    fn with(&self, following: &str) -> usize {
        1 + usize::from(self.has(1, following))
    }

    fn sound(&self) -> Sound {
        let first = self.at == 0;
        match self.letters[self.at] {
            _ if self.vowel(0) => only(if first { "A" } else { "" }, 1),
            b'B' => only("P", self.with("B")),
            b'C' => self.c(),
            b'D' if self.has(1, "GI|GE|GY") => only("J", 3),
            b'D' if self.has(1, "G") => only("TK", 2),
            b'D' => only("T", self.with("T|D")),
            b'F' => only("F", self.with("F")),
            b'G' => self.g(),
            b'H' if (first || self.vowel(-1)) && self.vowel(1) => only("H", 2),
            b'J' => self.j(),
            b'K' => only("K", self.with("K")),
            b'L' if self.left() == 2 && self.has(-1, "ILLO|ILLA|ALLE") => ("L", "", 2),
            b'L' if self.has(-1, "ALLE") && self.ends("AS|OS|A|O") => ("L", "", 2),
            b'L' => only("L", self.with("L")),
            b'M' if self.has(-1, "UMB") && (self.left() == 1 || self.has(2, "ER")) => only("M", 2),
            b'M' => only("M", self.with("M")),
            b'N' => only("N", self.with("N")),
            b'P' if self.has(1, "H") => only("F", 2),
            b'P' => only("P", self.with("P|B")),
            b'Q' => only("K", self.with("Q")),
            b'R' if self.left() == 0 && !self.is_slavic && self.has(-2, "IE") && !self.has(-4, "ME|MA") => ("", "R", 1),
            b'R' => only("R", self.with("R")),
            b'S' => self.s(),
            b'T' if self.has(1, "ION|IA|CH") => only("X", 3),
            b'T' if self.has(1, "H|TH") && (self.has(2, "OM|AM") || self.is_germanic()) => only("T", 2),
            b'T' if self.has(1, "H|TH") => ("0", "T", 2),
            b'T' => only("T", self.with("T|D")),
            b'V' => only("F", self.with("V")),
            b'W' => self.w(),
            b'X' if first => only("S", 1),
            b'X' if self.left() == 0 && self.has(-2, "AU|OU") => only("", 1),
            b'X' => only("KS", self.with("C|X")),
            b'Z' if self.has(1, "H") => only("J", 2),
            b'Z' if self.has(1, "ZO|ZI|ZA") || self.is_slavic && !first && !self.has(-1, "T") => {
                ("S", "TS", self.with("Z"))
            }
            b'Z' => only("S", self.with("Z")),
            other => match char::from(other) {
                'Ç' => only("S", 1),
                'Ñ' => only("N", 1),
                _ => only("", 1),
            },
        }
    }

    fn c(&self) -> Sound {
        let soft_after = self.has(2, "I") || self.has(2, "E") && !self.has(-2, "BACHER|MACHER");
        match () {
            () if self.at > 1 && !self.vowel(-2) && self.has(-1, "ACH") && !soft_after => only("K", 2),
            () if self.at == 0 && self.has(0, "CAESAR") => only("S", 2),
            () if self.has(0, "CHIA") => only("K", 2),
            () if self.has(1, "H") => self.ch(),
            () if self.has(1, "Z") && !self.has(-2, "WICZ") => ("S", "X", 2),
            () if self.has(1, "CIA") => only("X", 3),
            () if self.has(1, "C") && !(self.at == 1 && self.starts("M")) => match () {
                () if !self.has(2, "I|E|H") || self.has(2, "HU") => only("K", 2),
                () if self.at == 1 && self.starts("A") || self.has(-1, "UCCEE|UCCES") => only("KS", 3),
                () => only("X", 3),
            },
            () if self.has(1, "K|G|Q") => only("K", 2),
            () if self.has(1, "IO|IE|IA") => ("S", "X", 2),
            () if self.has(1, "I|E|Y") => only("S", 2),
            () if self.has(1, " C| Q| G") => only("K", 3),
            () => only("K", if self.has(1, "CE|CI") { 1 } else { self.with("C") }),
        }
    }

    fn ch(&self) -> Sound {
        let first = self.at == 0;
        let is_greek = first && self.has(1, "HARAC|HARIS|HOR|HYM|HIA|HEM") && !self.starts("CHORE");
        let before_consonant = (first || self.has(-1, "A|O|U|E")) && self.has(2, "L|R|N|M|B|H|F|V|W| ");
        let is_hard = self.is_germanic() || self.has(-2, "ORCHES|ARCHIT|ORCHID") || self.has(2, "T|S");
        match () {
            () if !first && self.has(0, "CHAE") => ("K", "X", 2),
            () if is_greek || is_hard || before_consonant || !first && self.starts("MC") => only("K", 2),
            () if first => only("X", 2),
            () => ("X", "K", 2),
        }
    }

    fn g(&self) -> Sound {
        let first = self.at == 0;
        let is_hard = !self.has(-1, "E|I") && !self.has(-1, "RGY|OGY") && !self.starts("DANGER|RANGER|MANGER");
        match () {
            () if self.has(1, "H") => self.gh(),
            () if self.has(1, "N") && self.is_slavic => only("KN", 2),
            () if self.has(1, "N") && self.at == 1 && self.vowel(-1) => ("KN", "N", 2),
            () if self.has(1, "NEY") => only("KN", 2),
            () if self.has(1, "N") => ("N", "KN", 2),
            () if self.has(1, "LI") && !self.is_slavic => ("KL", "L", 2),
            () if first && self.has(1, "Y|ES|EP|EB|EL|EY|IB|IL|IN|IE|EI|ER") => ("K", "J", 2),
            () if self.has(1, "ER|Y") && is_hard => ("K", "J", 2),
            () if !self.has(1, "E|I|Y") && !self.has(-1, "AGGI|OGGI") => only("K", self.with("G")),
            () if self.is_germanic() || self.has(1, "ET") => only("K", 2),
            () if self.has(1, "IER ") => only("J", 2),
            () => ("J", "K", 2),
        }
    }

    fn gh(&self) -> Sound {
        match () {
            () if self.at == 0 && self.has(2, "I") => only("J", 2),
            () if !self.vowel(-1) => only("K", 2),
            () if self.has(-2, "B|H|D") || self.has(-3, "B|H|D") || self.has(-4, "B|H") => only("", 2),
            () if self.has(-1, "U") && self.has(-3, "C|G|L|R|T") => only("F", 2),
            () => only(if self.has(-1, "I") { "" } else { "K" }, 2),
        }
    }

    fn j(&self) -> Sound {
        let used = self.with("J");
        match () {
            () if self.at == 0 && self.has(0, "JOSE ") || self.starts("SAN ") => only("H", 1),
            () if self.has(0, "JOSE") => ("J", "H", 1),
            () if self.at == 0 => ("J", "A", used),
            () if self.vowel(-1) && !self.is_slavic && self.has(1, "A|O") => ("J", "H", used),
            () if self.left() == 0 => ("J", "", used),
            () if self.has(1, "L|T|K|S|N|M|B|Z") || self.has(-1, "S|K|L") => only("", used),
            () => only("J", used),
        }
    }

    fn s(&self) -> Sound {
        let first = self.at == 0;
        match () {
            () if self.has(-1, "ISL|YSL") => only("", 1),
            () if first && self.has(0, "SUGAR") => ("X", "S", 1),
            () if self.has(1, "HEIM|HOEK|HOLM|HOLZ") => only("S", 2),
            () if self.has(1, "H") => only("X", 2),
            () if self.has(1, "IO|IA") => ("S", if self.is_slavic { "S" } else { "X" }, 3),
            () if first && self.has(1, "M|N|L|W") || self.has(1, "Z") => ("S", "X", self.with("Z")),
            () if self.has(1, "CHER|CHEN") => ("X", "SK", 3),
            () if self.has(1, "CHOO|CHUY|CHED|CHEM") => only("SK", 3),
            () if self.has(1, "CH") && first && !self.vowel(3) && !self.has(3, "W") => ("X", "S", 3),
            () if self.has(1, "CH") => only("X", 3),
            () if self.has(1, "CI|CE|CY") => only("S", 3),
            () if self.has(1, "C") => only("SK", 3),
            () if self.left() == 0 && self.has(-2, "AI|OI") => ("", "S", 1),
            () => only("S", self.with("S")),
        }
    }

    fn w(&self) -> Sound {
        let first = self.at == 0;
        let is_soft =
            self.left() == 0 && self.vowel(-1) || self.has(-1, "EWSKI|EWSKY|OWSKI|OWSKY") || self.starts("SCH");
        match () {
            () if self.has(1, "R") => only("R", 2),
            () if first && self.has(1, "ICZ|ITZ") => ("ATS", "FFX", 4),
            () if first && self.vowel(1) => ("A", "F", 1),
            () if first && self.has(1, "H") => only("A", 1),
            () if is_soft => ("", "F", 1),
            () if self.has(1, "ICZ|ITZ") => ("TS", "FX", 4),
            () => only("", 1),
        }
    }
}
