//! Why a file's text cannot be read, and the limits that it must keep.

/// Far deeper than any manifest, and shallow enough to recurse over.
pub(super) const MAX_DEPTH: usize = 128;
/// More than 16 MiB of real manifests hold, but a list of digits that long would take a gigabyte.
pub(super) const MAX_VALUES: usize = 2_000_000;
/// Roughly how much memory the aliases of one file may expand to.
pub(super) const MAX_ALIAS_MIB: usize = 16;

#[derive(Debug)]
pub(super) struct SyntaxError {
    pub(super) line: usize,
    pub(super) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("not JSON: {0}")]
    NotJson(serde_json::Error),
    /// In the parser's words.
    #[error("not YAML ({0}); check the indentation, quotes and brackets")]
    NotYaml(String),
    #[error("holds a control character; remove it, and save the file as UTF-8")]
    ControlCharacter,
    #[error("kubectl takes only a comment after ---; move the rest to a new line")]
    TextAfterSeparator,
    #[error("kubectl would not see this document; put --- before it")]
    NoSeparator,
    #[error("kubectl cannot read a bare ? inside brackets; quote the value")]
    BareQuestionMark,
    #[error("a key must be text; if this is a template, render it first")]
    KeyIsNotText,
    #[error("the value cannot be read as its tag says; remove the tag")]
    WrongTag,
    #[error("<< needs a map or a list of maps")]
    MergeOfNoMap,
    #[error("an alias is inside its own anchor; remove it")]
    RecursiveAlias,
    #[error("aliases expand to more than {MAX_ALIAS_MIB} MiB; use fewer")]
    TooManyAliases,
    #[error("is nested more than {MAX_DEPTH} levels deep; flatten it")]
    TooDeep,
    #[error("the document has more than {MAX_VALUES} values; split it")]
    TooManyValues,
}

impl Cause {
    pub(super) fn at(self, line: usize) -> SyntaxError {
        SyntaxError { line, cause: self }
    }
}
