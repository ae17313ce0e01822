//! `#[traced(NUMBER MODE [ARGUMENTS] [RETURN TYPE])]` puts a function's body inside a frame.
//!
//! functions.py has read the signature. This must build with Rust 1.31, and with no other crate.

extern crate proc_macro;

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

const ENTER: &str = "let __traced = bugquarry_trace::enter(NUMBER, |__traced_in| { ARGUMENTS });";

#[proc_macro_attribute]
pub fn traced(signature: TokenStream, function: TokenStream) -> TokenStream {
    let signature: Vec<TokenTree> = signature.into_iter().collect();
    let mut head = flattened(function);
    let block = head.pop().expect("a function ends with its body");
    let (attributes, statements) = inner_attributes(inside(&block));
    let has = |word: &str| head.iter().any(|token| token.to_string() == word);
    let is_async = has("async");
    // A macro such as async_trait has been here first, and has boxed the future.
    let is_boxed = has("Pin") && block.to_string().contains("async");

    // In a closure or an async block, `return` and `?` come back to us with their value.
    let run = match signature[1].to_string().as_str() {
        "call" => "__traced.call(move || -> RETURNS BODY)",
        "future" if is_async => {
            "__traced.follow(async move {
                if false { let __type: RETURNS = loop {}; return __type; }
                BODY
            }).await"
        }
        "future" if is_boxed => "__traced.follow_boxed(BODY)",
        "inline" => "let __traced_out: RETURNS = BODY; __traced.returned(__traced_out)",
        _ => "BODY",
    };
    let arguments = inside(&signature[2]).into_iter().map(|name| {
        let text = format!("__traced_in.add({:?}, &NAME);", name.to_string());
        filled(text.parse().unwrap(), &[("NAME", name.into())])
    });
    let values = [
        ("NUMBER", signature[0].clone().into()),
        ("ARGUMENTS", arguments.collect()),
        ("RETURNS", inside(&signature[3])),
        ("BODY", braced(statements, &block).into()),
    ];
    let frame = filled(format!("{} {}", ENTER, run).parse().unwrap(), &values);
    head.push(braced(attributes.into_iter().chain(frame).collect(), &block));
    head.into_iter().collect()
}

/// Unwraps the body of a function from `macro_rules!`, which comes in a group with no brackets.
fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let mut tokens: Vec<TokenTree> = tokens.into_iter().collect();
    if let Some(TokenTree::Group(last)) = tokens.last().cloned() {
        if last.delimiter() == Delimiter::None {
            tokens.pop();
            tokens.extend(flattened(last.stream()));
        }
    }
    tokens
}

/// Splits a body into its leading `#![...]` attributes and its statements.
fn inner_attributes(body: TokenStream) -> (TokenStream, TokenStream) {
    let tokens: Vec<TokenTree> = body.into_iter().collect();
    let is_attribute = |three: &&[TokenTree]| {
        three.len() == 3 && three[0].to_string() == "#" && three[1].to_string() == "!"
    };
    let (attributes, rest) = tokens.split_at(3 * tokens.chunks(3).take_while(is_attribute).count());
    (attributes.iter().cloned().collect(), rest.iter().cloned().collect())
}

/// Replaces each placeholder in a template by its tokens.
fn filled(template: TokenStream, values: &[(&str, TokenStream)]) -> TokenStream {
    let fill = |token: TokenTree| match token {
        TokenTree::Group(group) => {
            TokenTree::from(Group::new(group.delimiter(), filled(group.stream(), values))).into()
        }
        token => match values.iter().find(|value| value.0 == token.to_string()) {
            Some(value) => value.1.clone(),
            None => token.into(),
        },
    };
    template.into_iter().map(fill).collect()
}

fn inside(token: &TokenTree) -> TokenStream {
    match token {
        TokenTree::Group(group) => group.stream(),
        _ => panic!("brackets are missing"),
    }
}

/// Puts tokens in braces, with the source location of `like`.
fn braced(tokens: TokenStream, like: &TokenTree) -> TokenTree {
    let mut group = Group::new(Delimiter::Brace, tokens);
    group.set_span(like.span());
    group.into()
}
