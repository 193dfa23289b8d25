//! Splits Python, Scala or Spark SQL into words, strings and marks. The three quote text in much the same way.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// A name, a keyword or a number.
    Word(&'a str),
    /// What stands between a pair of single quotes, double quotes or backticks, with its escapes as written.
    Quoted(char, &'a str),
    /// White space, or a comment.
    Gap(&'a str),
    Mark(char),
}

pub fn split<'a>(mut rest: &'a str, line_comments: &[&str]) -> Result<Vec<Token<'a>>, String> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(char) -> bool| &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())];
        let unclosed = || format!("nothing closes the {first} at: {}", rest.lines().next().unwrap_or_default());
        let token = match first {
            '\'' | '"' | '`' => Token::Quoted(first, until_closed(&rest[1..], first).ok_or_else(unclosed)?),
            _ if line_comments.iter().any(|start| rest.starts_with(start)) => Token::Gap(run(|c| c != '\n')),
            _ if rest.starts_with("/*") => Token::Gap(&rest[..rest[2..].find("*/").ok_or_else(unclosed)? + 4]),
            _ if first.is_whitespace() => Token::Gap(run(char::is_whitespace)),
            _ if is_in_word(first) => Token::Word(run(is_in_word)),
            _ => Token::Mark(first),
        };
        rest = &rest[match token {
            Token::Word(text) | Token::Gap(text) => text.len(),
            Token::Quoted(_, text) => text.len() + 2,
            Token::Mark(mark) => mark.len_utf8(),
        }..];
        tokens.push(token);
    }
    Ok(tokens)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn until_closed(text: &str, quote: char) -> Option<&str> {
    let mut is_escaped = false;
    let end = text.find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped && quote != '`';
        closes
    });
    end.map(|end| &text[..end])
}

/// A string's value. Only the escapes that mean the same in all three languages are read.
pub fn unescape(written: &str) -> Result<String, String> {
    let (mut text, mut characters) = (String::new(), written.chars());
    let unknown = || format!("the text `{written}` has an escape that import doesn't read; write the character itself");
    while let Some(character) = characters.next() {
        text.push(match (character == '\\').then(|| characters.next()) {
            None => character,
            Some(Some(itself @ ('\\' | '\'' | '"'))) => itself,
            Some(Some('n')) => '\n',
            Some(Some('r')) => '\r',
            Some(Some('t')) => '\t',
            Some(Some('u')) => {
                let digits: String = characters.by_ref().take(4).collect();
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).ok_or_else(unknown)?
            }
            Some(_) => return Err(unknown()),
        });
    }
    Ok(text)
}

impl std::fmt::Display for Token<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Word(text) | Self::Gap(text) => out.write_str(text),
            Self::Quoted(quote, text) => write!(out, "{quote}{text}{quote}"),
            Self::Mark(mark) => write!(out, "{mark}"),
        }
    }
}
