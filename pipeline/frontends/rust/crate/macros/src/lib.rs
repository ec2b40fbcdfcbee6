//! The attribute that marks a kernel. It parses no types: the entry that it adds fetches each argument through a trait.

use proc_macro::{Delimiter, Spacing, Span, TokenStream, TokenTree};

/// Makes a function a kernel. It stays an ordinary function too.
#[proc_macro_attribute]
pub fn ruda(options: TokenStream, mut item: TokenStream) -> TokenStream {
    let added = match options.into_iter().next() {
        Some(option) => Err((option.span(), "this attribute takes no options")),
        None => entry(item.clone()),
    };
    item.extend(added.unwrap_or_else(|(span, problem)| {
        placed(&format!("::core::compile_error!({problem:?});"), span)
    }));
    item
}

/// Another name for `#[ruda]`.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    ruda(options, item)
}

fn placed(code: &str, span: Span) -> TokenStream {
    let tokens: TokenStream = code.parse().expect("the code is well formed");
    let place = |mut token: TokenTree| {
        token.set_span(span);
        token
    };
    tokens.into_iter().map(place).collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(found) if found.to_string() == word)
}

fn entry(item: TokenStream) -> Result<TokenStream, (Span, &'static str)> {
    let tokens: Vec<_> = item.into_iter().collect();
    let start = tokens.iter().position(|token| is_word(token, "fn"));
    let start = start.ok_or((Span::call_site(), "a kernel is a function"))?;
    let (name, rest) = (&tokens[start + 1], &tokens[start + 2..]);
    let parameters = match &rest[0] {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => group.stream(),
        other => {
            let problem = "a kernel cannot be generic: call a generic function from it";
            return Err((other.span(), problem));
        }
    };
    let names = names(parameters);
    let arguments: String = (0..names.len())
        .map(|place| format!("::ruda::Parameter::fetch({place}),"))
        .collect();
    let signature = format!("::{name}({})", names.join(",")).replace("r#", "");
    let code = format!(
        "#[cfg(target_arch = \"wasm32\")]
        const _: () = {{
            #[unsafe(export_name = ::core::concat!(\"ruda.kernel \", ::core::module_path!(), {signature:?}))]
            fn __ruda_entry() {{
                let () = unsafe {{ {name}({arguments}) }};
            }}
        }};"
    );
    Ok(code.parse().expect("the code is well formed"))
}

/// The name before each parameter's colon. A pattern that is no name goes by its place.
fn names(parameters: TokenStream) -> Vec<String> {
    let (mut names, mut last, mut joined) = (Vec::new(), None, false);
    for token in parameters {
        let colon = match &token {
            TokenTree::Punct(mark) if mark.as_char() == ':' => Some(mark.spacing()),
            _ => None,
        };
        // The two colons of a path come joined; a parameter's own may be joined to the `&` after it.
        match (colon, joined) {
            (Some(_), true) => drop(names.pop()),
            (Some(_), false) => names.push(last.take().unwrap_or(format!("_{}", names.len()))),
            (None, _) => {}
        }
        joined = colon == Some(Spacing::Joint) && !joined;
        last = match token {
            TokenTree::Ident(name) if name.to_string() != "_" => Some(name.to_string()),
            _ => None,
        };
    }
    names
}
