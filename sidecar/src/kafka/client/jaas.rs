//! Reads the Java client's `sasl.jaas.config`, which is where Strimzi puts a user's name.

pub(super) struct Login {
    /// Whether the module is for PLAIN. The other one serves both kinds of SCRAM.
    pub(super) plain: bool,
    pub(super) username: String,
    pub(super) password: String,
}

/// Takes `<module> required username="…" password="…";` and nothing else.
pub(super) fn parse(text: &str) -> Option<Login> {
    let (module, rest) = text.trim().split_once(char::is_whitespace)?;
    let plain = match module.strip_prefix("org.apache.kafka.common.security.")? {
        "plain.PlainLoginModule" => true,
        "scram.ScramLoginModule" => false,
        _ => return None,
    };
    let mut rest = rest.trim_start().strip_prefix("required")?;
    let mut username = None;
    let mut password = None;
    while rest.trim() != ";" {
        let (name, after) = rest.split_once('=')?;
        let option = match name.trim() {
            "username" => &mut username,
            "password" => &mut password,
            _ => return None,
        };
        let (value, after) = quoted(after.trim_start())?;
        *option = Some(value);
        rest = after;
    }
    Some(Login {
        plain,
        username: username?,
        password: password?,
    })
}

/// The quoted string that `text` starts with, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let quote = chars.next().filter(|first| ['"', '\''].contains(first))?;
    let mut value = String::new();
    loop {
        match chars.next()? {
            // Java gives other escapes a meaning, and a wrong guess would be a wrong password.
            '\\' => value.push(
                chars
                    .next()
                    .filter(|next| ['"', '\'', '\\'].contains(next))?,
            ),
            end if end == quote => return Some((value, chars.as_str())),
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scram(options: &str) -> Option<(String, String)> {
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        parse(&format!("{module} required {options}")).map(|login| (login.username, login.password))
    }

    #[test]
    fn quotes_spaces_and_order_are_free_and_a_password_may_look_like_an_option() {
        let login = scram("\n password = \"a\\\"; username='x\\\\\" username='é' ;\n");
        assert_eq!(login, Some(("é".into(), "a\"; username='x\\".into())));
    }

    #[test]
    fn whatever_it_would_have_to_guess_at_is_refused() {
        for options in [
            r#"username="u";"#,
            r#"username="u" password="p""#,
            r#"username="u" password="p;"#,
            r#"username="u" password="\n";"#,
            r#"username="u" password="p" tokenauth="true";"#,
        ] {
            assert_eq!(scram(options), None, "{options}");
        }
    }
}
