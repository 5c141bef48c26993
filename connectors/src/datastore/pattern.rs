//! Chooses objects by name.

use thalweg_dsl::fold;

/// `*` stands for any text and `?` for one character. Letter case does not count.
#[derive(Debug, Clone)]
pub struct Pattern(Vec<char>);

impl Pattern {
    pub fn new(pattern: &str) -> Self {
        Self(fold(pattern).chars().collect())
    }

    pub fn all() -> Self {
        Self::new("*")
    }

    /// Whether it matches the whole name, or the name without its schema.
    pub fn matches(&self, name: &str) -> bool {
        let name = fold(name);
        self.covers(&name) || name.split_once('.').is_some_and(|(_, bare)| self.covers(bare))
    }

    fn covers(&self, name: &str) -> bool {
        let name: Vec<char> = name.chars().collect();
        // For each length, whether the pattern so far covers that much of the name.
        let mut covered = vec![false; name.len() + 1];
        covered[0] = true;
        for &wanted in &self.0 {
            if wanted == '*' {
                (1..covered.len()).for_each(|end| covered[end] |= covered[end - 1]);
            } else {
                for (at, &found) in name.iter().enumerate().rev() {
                    covered[at + 1] = covered[at] && (wanted == '?' || wanted == found);
                }
                covered[0] = false;
            }
        }
        covered[name.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn a_pattern_matches_with_or_without_the_schema() {
        let names = ["sales.VBAK", "sales.vbap", "/BIC/A[1]", "vb"];
        let matched = |pattern| names.map(|name| Pattern::new(pattern).matches(name));
        assert_eq!(matched("*"), [true; 4]);
        assert_eq!(matched("vba?"), [true, true, false, false]);
        assert_eq!(matched("SALES.*k"), [true, false, false, false]);
        assert_eq!(matched("/bic/a[1]"), [false, false, true, false]);
        assert_eq!(matched("vb*"), [true, true, false, true]);
    }
}
