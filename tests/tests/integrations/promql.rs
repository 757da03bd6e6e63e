//! The names that a PromQL query uses. Prometheus accepts any name, and finds nothing for a wrong one.

const LABEL_LISTS: [&str; 4] = ["by", "on", "without", "ignoring"];
const OPERATORS: [&str; 5] = ["and", "or", "unless", "offset", "bool"];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Names<'a> {
    pub(crate) selectors: Vec<Selector<'a>>,
    /// The labels in `by (...)` and the like.
    pub(crate) grouping: Vec<&'a str>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Selector<'a> {
    pub(crate) metric: &'a str,
    /// Labels and their values or patterns.
    pub(crate) matchers: Vec<(&'a str, &'a str)>,
}

/// Reads a query that parses, and whose strings hold no quote, comma or brace.
pub(crate) fn names(query: &str) -> Names<'_> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_:".contains(c);
    let mut names = Names::default();
    let mut rest = query;
    while let Some(start) = rest.find(|c| is_word(c) || c == '"') {
        rest = &rest[start..];
        if take_between(&mut rest, '"', '"').is_some() {
            continue;
        }
        let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        rest = after.trim_start();
        if LABEL_LISTS.contains(&word) {
            let list = take_between(&mut rest, '(', ')').unwrap();
            names.grouping.extend(list.split(',').map(str::trim));
        } else if !(OPERATORS.contains(&word)
            || word.starts_with(|c: char| c.is_ascii_digit())
            || rest.starts_with('(')
            || rest.starts_with("by "))
        {
            let matchers = take_between(&mut rest, '{', '}').unwrap_or_default();
            names.selectors.push(Selector {
                metric: word,
                matchers: matchers.split_terminator(',').map(matcher).collect(),
            });
        }
    }
    names
}

fn take_between<'a>(text: &mut &'a str, open: char, close: char) -> Option<&'a str> {
    let (inside, rest) = text.strip_prefix(open)?.split_once(close)?;
    *text = rest;
    Some(inside)
}

fn matcher(text: &str) -> (&str, &str) {
    let (label, value) = text.split_once('"').unwrap();
    let label = label.trim_matches([' ', '=', '~', '!']);
    (label, value.trim_end_matches('"'))
}

#[test]
fn metrics_are_told_from_functions_keywords_numbers_and_strings() {
    let names = names(
        r#"sum by (a, b) (rate(x{c=~"d|e", f="g"}[5m])) > 0.1 or f(y:z offset 1h, "s") and on (h) w"#,
    );
    let metrics: Vec<_> = names
        .selectors
        .iter()
        .map(|selector| selector.metric)
        .collect();
    assert_eq!(metrics, ["x", "y:z", "w"]);
    assert_eq!(names.selectors[0].matchers, [("c", "d|e"), ("f", "g")]);
    assert_eq!(names.grouping, ["a", "b", "h"]);
}
