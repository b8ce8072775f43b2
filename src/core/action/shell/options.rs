//! Splits another program's arguments into options and operands, as `getopt` would.

/// A program's options that take a value, separated by spaces: `"-n -c --lines"`.
pub type Valued = &'static str;

#[derive(Default)]
pub struct Options<'a> {
    /// Each option without its dashes, its value, and which word holds that value.
    given: Vec<(&'a str, Option<&'a str>, usize)>,
    pub operands: Vec<&'a str>,
    /// How many operands come before a `--`.
    pub before_separator: Option<usize>,
}

impl<'a> Options<'a> {
    /// For programs that take options anywhere.
    pub fn parse(words: &[&'a str], valued: Valued) -> Self {
        Self::read(words, valued, false)
    }

    /// For programs whose first operand starts another command.
    pub fn parse_leading(words: &[&'a str], valued: Valued) -> Self {
        Self::read(words, valued, true)
    }

    fn read(words: &[&'a str], valued: Valued, stop_at_operand: bool) -> Self {
        let mut options = Self::default();
        let mut words = words.iter().copied().enumerate();
        while let Some((index, word)) = words.next() {
            let mut next_word = |name| {
                let (index, value) =
                    words.next().map_or((index, None), |(index, value)| (index, Some(value)));
                (name, value, index)
            };
            if word == "--" {
                options.before_separator = Some(options.operands.len());
                break;
            } else if let Some(long) = word.strip_prefix("--") {
                options.given.push(match long.split_once('=') {
                    Some((name, value)) => (name, Some(value), index),
                    None if is_listed(valued, long) => next_word(long),
                    None => (long, None, index),
                });
            } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                for (at, letter) in letters.char_indices() {
                    let (name, rest) = letters[at..].split_at(letter.len_utf8());
                    if is_listed(valued, name) {
                        options.given.push(if rest.is_empty() {
                            next_word(name)
                        } else {
                            (name, Some(rest), index)
                        });
                        break;
                    }
                    options.given.push((name, None, index));
                }
            } else {
                options.operands.push(word);
                if stop_at_operand {
                    break;
                }
            }
        }
        options.operands.extend(words.map(|(_, word)| word));
        options
    }

    /// Whether any of the space-separated options is given.
    pub fn has(&self, names: &str) -> bool {
        self.given.iter().any(|(name, ..)| is_listed(names, name))
    }

    pub fn values(&self, names: &str) -> Vec<&'a str> {
        self.given
            .iter()
            .filter(|(name, ..)| is_listed(names, name))
            .filter_map(|(_, value, _)| *value)
            .collect()
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }

    /// The words that were parsed, with the values of these options left out.
    pub fn without_values(&self, words: &[&'a str], names: &str) -> Vec<&'a str> {
        let mut words = words.to_vec();
        for (_, value, index) in self.given.iter().filter(|(name, ..)| is_listed(names, name)) {
            let word = words[*index];
            words[*index] = &word[..word.len() - value.map_or(0, str::len)];
        }
        words.retain(|word| !word.is_empty());
        words
    }
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed.trim_start_matches('-') == name && !name.is_empty())
}
