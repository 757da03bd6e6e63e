//! The kinds of text that fields hold.

use std::num::{NonZeroU16, NonZeroU64};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits::{MAX_BATCH_BYTES, MAX_DURATION, MAX_WAIT};
use super::record_name::RecordName;
use crate::stable::duration::GoDuration;
use crate::stable::moment::Moment;
use crate::stable::selector::Selector;

/// A kind of text. Name it in `#[schemars(transform = ...)]`, and both the CRD and `weir plan`
/// enforce it, with the same message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Syntax {
    Label,
    JobName,
    ObjectName,
    Directory,
    Moment,
    Time,
    TimeOrEarliest,
    RecordId,
    LongDuration,
    Topic,
    TopicOrPattern,
    Group,
    Servers,
    Url,
    UriPath,
    Selector,
    Duration { min_millis: u64 },
    Wait,
    Size,
}

impl Syntax {
    pub(crate) const fn duration_from(min_millis: u64) -> Self {
        Self::Duration { min_millis }
    }

    pub(crate) fn accepts(self, text: &str) -> bool {
        let made_of = |others: &str| {
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        (1..=self.max_length()).contains(&text.chars().count())
            && match self {
                Self::ObjectName => text.split('.').all(|part| Self::Label.accepts(part)),
                Self::Directory => {
                    text.starts_with('/')
                        && !text.contains(|c: char| c.is_ascii_control())
                        && !text.split('/').any(|part| part == "..")
                }
                Self::Moment => Moment::parse(text).is_some(),
                Self::Time => matches!(Moment::parse(text), Some(Moment::At(_))),
                Self::TimeOrEarliest => text == "Earliest" || Self::Time.accepts(text),
                Self::RecordId => RecordName::parse(text).is_some(),
                Self::LongDuration => GoDuration::parse(text).is_some_and(|parsed| {
                    (Duration::from_secs(1)..=Duration::from_hours(8760)).contains(&parsed.0)
                }),
                Self::Label | Self::JobName => {
                    made_of("-")
                        && !text.contains(|c: char| c.is_ascii_uppercase())
                        && text.trim_matches('-') == text
                }
                Self::Topic => made_of("._-") && text != "." && text != "..",
                Self::TopicOrPattern => made_of("._-*") && text != "." && text != "..",
                Self::Group => !text.contains(|c: char| c.is_ascii_control()),
                Self::Servers => {
                    !text.starts_with(' ')
                        && text
                            .split(',')
                            .all(|s| is_address(s.trim_start_matches(' ')))
                }
                Self::Url => is_url(text),
                Self::UriPath => text.starts_with('/') && made_of("._~!$&'()*+,;=:@%/?-"),
                Self::Duration { min_millis } => GoDuration::parse(text).is_some_and(|parsed| {
                    (Duration::from_millis(min_millis)..=MAX_DURATION).contains(&parsed.0)
                }),
                Self::Wait => GoDuration::parse(text).is_some_and(|parsed| {
                    (Duration::from_millis(1)..=MAX_WAIT).contains(&parsed.0)
                }),
                Self::Selector => Selector::parse(text).is_some(),
                Self::Size => parse_size(text).is_some(),
            }
    }

    /// What to tell a user whose text is not accepted.
    pub(crate) fn requirement(self) -> String {
        match self {
            Self::Label => {
                "must be a DNS label: at most 63 lower-case letters, digits and inner hyphens, \
                 such as order-index"
            }
            Self::JobName => {
                "must be a DNS label of at most 40 lower-case letters, digits and inner hyphens, \
                 such as reindex-orders"
            }
            Self::ObjectName => {
                "must be an object's name: lower-case letters, digits, and inner hyphens and dots"
            }
            Self::Directory => "must be an absolute path with no .. in it, such as /dumps",
            Self::Moment => Moment::REQUIREMENT,
            Self::Time => "must be an RFC 3339 time, such as 2026-01-05T10:00:00Z",
            Self::TimeOrEarliest => {
                "must be Earliest or an RFC 3339 time, such as 2026-01-05T10:00:00Z; `weir seek` \
                 turns now or -1h into one"
            }
            Self::RecordId => RecordName::REQUIREMENT,
            Self::LongDuration => {
                "must be a duration from 1s to 8760h, with a unit (ms, s, m or h), such as 5m or 72h"
            }
            Self::Topic => {
                "must be a Kafka topic name: at most 249 letters, digits, dots, underscores and \
                 hyphens"
            }
            Self::TopicOrPattern => {
                "must be a Kafka topic name: at most 249 letters, digits, dots, underscores and \
                 hyphens; or a pattern such as orders.*, in which * is any run of those"
            }
            Self::Group => "must be 1 to 255 characters, none of them a control character",
            Self::Servers => {
                "must be host:port pairs separated by commas, with no scheme, such as \
                 kafka-0:9092,kafka-1:9092"
            }
            Self::Url => {
                "must be one http or https URL with no login or query in it, such as \
                 http://registry:8081; a login belongs in the Secret"
            }
            Self::UriPath => {
                "must be a URI path that starts with a slash, such as /batches; percent-encode \
                 spaces and other special characters"
            }
            Self::Wait => {
                "must be a duration from 1ms to 168h in whole milliseconds, with a unit (ms, s, m or h), \
                 such as 500ms or 1h30m"
            }
            Self::Selector => Selector::REQUIREMENT,
            Self::Size => "must be a whole size from 1 to 64Mi, such as 65536, 512Ki or 1Mi",
            Self::Duration { min_millis } => {
                let min = GoDuration(Duration::from_millis(min_millis));
                return format!(
                    "must be a duration from {min} to 24h in whole milliseconds, with a unit \
                     (ms, s, m or h), such as 500ms or 1m30s"
                );
            }
        }
        .to_owned()
    }

    pub(crate) fn max_length(self) -> usize {
        match self {
            Self::Label => 63,
            Self::JobName | Self::Moment | Self::Time | Self::TimeOrEarliest => 40,
            Self::RecordId => 280,
            Self::ObjectName => 253,
            Self::Topic | Self::TopicOrPattern => 249,
            Self::Group | Self::Selector => 255,
            Self::Servers => 4096,
            Self::Url | Self::UriPath | Self::Directory => 1024,
            Self::Duration { .. } | Self::LongDuration | Self::Wait | Self::Size => 24,
        }
    }
}

/// Reads a number of bytes up to 64Mi: `65536`, `512Ki`, `1M`.
pub(crate) fn parse_size(text: &str) -> Option<NonZeroU64> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, suffix) = text.split_at(digits);
    let unit = match suffix {
        "" => 1,
        "k" => 1_000,
        "M" => 1_000_000,
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        _ => return None,
    };
    let bytes = NonZeroU64::new(number.parse::<u64>().ok()?.checked_mul(unit)?)?;
    (bytes.get() <= MAX_BATCH_BYTES).then_some(bytes)
}

fn is_url(text: &str) -> bool {
    let Some(("http" | "https", rest)) = text.split_once("://") else {
        return false;
    };
    let (address, path) = rest.split_once('/').unwrap_or((rest, ""));
    is_address(address)
        && path
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._~%/-".contains(c))
}

/// A host name, an IPv4 address or a bracketed IPv6 address, with or without a port.
pub fn is_address(text: &str) -> bool {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<NonZeroU16>().is_ok();
    let is_host = match host.strip_prefix('[').and_then(|h| h.strip_suffix(']')) {
        Some(inner) => inner.parse::<std::net::Ipv6Addr>().is_ok(),
        None => {
            let in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            !host.is_empty() && host.chars().all(in_name)
        }
    };
    is_host && port.is_none_or(is_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(syntax: Syntax, accepted: &[&str], refused: &[&str]) {
        for text in accepted {
            assert!(syntax.accepts(text), "{text:?} was refused");
        }
        for text in refused {
            assert!(!syntax.accepts(text), "{text:?} was accepted");
        }
    }

    #[test]
    fn a_label_is_one_lower_case_dns_label() {
        let longest = "a".repeat(63);
        let too_long = "a".repeat(64);
        let refused = ["", "A", "a.b", "-a", "a-", "a_b", &too_long];
        check(Syntax::Label, &["a", "0", "a-1", &longest], &refused);
    }

    #[test]
    fn a_topic_is_never_a_pattern() {
        let refused = ["", ".", "..", "^orders.*", "a b", "é"];
        check(Syntax::Topic, &["A.b_c-1", "..."], &refused);
    }

    #[test]
    fn a_record_has_one_way_to_be_written() {
        let refused = [
            "a",
            "a/1",
            "/1/2",
            "a/01/2",
            "a/+1/2",
            "a/-1/2",
            "a/1/2/3",
            "a b/1/2",
            "a/2147483648/0",
        ];
        check(Syntax::RecordId, &["a.b-c/0/9223372036854775807"], &refused);
    }

    #[test]
    fn servers_are_hosts_with_optional_ports() {
        let accepted = ["kafka", "a:1, b.c:65535", "[::1]:9092", "[::1]"];
        let refused = [
            "a:",
            "a:0",
            "a:65536",
            "a:+1",
            "a,",
            " a",
            "SSL://a:1",
            "::1",
        ];
        check(Syntax::Servers, &accepted, &refused);
    }

    #[test]
    fn a_path_cannot_break_out_of_a_request_line() {
        let refused = ["", "a", "/a b", "/a\r\nHost: x", "/a#b", "/é"];
        check(Syntax::UriPath, &["/", "/a/b?c=d%20e"], &refused);
    }
}
