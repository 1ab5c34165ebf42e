//! What an arm's `call` and `setup` may be. Each goes into C++ as one expression, where a reviewer can read it.

/// These would end the expression, start a directive or hide what follows.
const FORBIDDEN: [&str; 9] = [";", "#", "\\", "//", "/*", "%:", "<%", "%>", "_Pragma"];

pub fn check(text: &str) -> Result<(), String> {
    if let Some(mark) = FORBIDDEN.iter().find(|mark| text.contains(**mark)) {
        return Err(format!(
            "this holds `{mark}`: write one C++ expression, such as `softmax(y, x, M, N)`, and join several with commas"
        ));
    }
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err("write one C++ expression on one line, such as `softmax(y, x, M, N)`".into());
    }
    let mut open = Vec::new();
    let is_paired = |(_, token): (_, &str)| match token {
        "(" | "[" | "{" => {
            open.push(token.to_owned());
            true
        }
        ")" | "]" | "}" => open
            .pop()
            .is_some_and(|opener| ["()", "[]", "{}"].contains(&(opener + token).as_str())),
        _ => true,
    };
    match kassay_bundle::cxx::tokens(text).all(is_paired) && open.is_empty() {
        true => Ok(()),
        false => Err("its brackets do not pair up".into()),
    }
}
