//! Paths give what they do in sxd-xpath.

use combdb_functions::{Environment, Typed};

use crate::random::{Grammar, cases, expand};

const XML: &Grammar = &[
    ("<element>", &["<a<attributes>/>", "<a<attributes>><content></a>", "<b<attributes>><content><content></b>"]),
    ("<content>", &["<text>", "<element>", "<element><text>", "<element><content><element>", "<!--note--><content>"]),
    ("<attributes>", &["", " k='<text>'"]),
    ("<text>", &["1", "2", "3.5", "x", " x  y ", "é"]),
];

/// Keeps clear of what `sxd_xpath_differs_from_java` shows.
const XPATH: &Grammar = &[
    ("<any>", &["<found>", "concat(count(<found>), (<nodes>)[last()])", "<number> + 0", "<string>", "<test>"]),
    ("<found>", &["<nodes>", "<nodes>", "<nodes>/@k", "<nodes>/@*/.."]),
    ("<single>", &["<digits>", "<number>", "<string>", "<test>"]),
    (
        "<nodes>",
        &[
            "//<step>",
            "//*/<step>",
            "<step>",
            "<nodes>/<step>",
            "<nodes>//<step>",
            "(<nodes> | <nodes>)",
            "(<nodes>)[<filter>]",
        ],
    ),
    ("<step>", &["<kind>", "<axis>::<kind>", "<axis>::<kind>[<filter>]", "<kind>[<filter>][<filter>]", "..", "."]),
    ("<filter>", &["1", "2", "last()", "position() > 1", "<test>", "<step>", "@k = 1"]),
    ("<kind>", &["a", "b", "*", "*", "node()", "text()", "comment()"]),
    (
        "<axis>",
        &[
            "ancestor",
            "ancestor-or-self",
            "child",
            "descendant",
            "descendant-or-self",
            "following",
            "following-sibling",
            "parent",
            "preceding",
            "preceding-sibling",
            "self",
        ],
    ),
    (
        "<number>",
        &[
            "<digits>",
            "count(<nodes>)",
            "sum(<nodes>)",
            "number(<any>)",
            "<number> <operator> <number>",
            "-(<number>)",
            "<rounding>(<number>)",
            "string-length(<string>)",
        ],
    ),
    (
        "<string>",
        &[
            "<quoted>",
            "string(<nodes>)",
            "name(<nodes>)",
            "normalize-space(<string>)",
            "substring(<string>, <number>, <number>)",
            "substring-before(<string>, <quoted>)",
            "substring-after(<string>, <quoted>)",
            "translate(<string>, 'x1é', 'z')",
        ],
    ),
    (
        "<test>",
        &[
            "boolean(<nodes>)",
            "(<single>) <comparison> (<single>)",
            "<found> = <digits>",
            "<found> = <found>",
            "boolean((<nodes>)[. <comparison> <digits>])",
            "<test> and <test> or <test>",
            "not(<any>)",
            "contains(<string>, <quoted>)",
            "starts-with(<string>, <quoted>)",
        ],
    ),
    ("<digits>", &["0", "1", "2", "2.5", ".5"]),
    ("<quoted>", &["'x'", "''", "\"1\"", "' y'", "'2x1é'"]),
    ("<operator>", &["+", "-", "*", "div", "mod"]),
    ("<rounding>", &["floor", "ceiling", "round"]),
    ("<comparison>", &["=", "!=", "<", "<=", ">", ">="]),
];

fn ours(xml: &str, path: &str) -> String {
    let arguments = vec![Typed::string(xml), Typed::string(path)];
    let result = combdb_functions::call("xpath_string", arguments, &Environment::default()).unwrap();
    result.constant().unwrap().to_string()
}

fn theirs(xml: &str, path: &str) -> String {
    let package = sxd_document::parser::parse(xml).unwrap();
    sxd_xpath::evaluate_xpath(&package.as_document(), path).unwrap().string()
}

#[test]
fn any_path_agrees_with_sxd_xpath() {
    for mut random in cases(3000) {
        let xml = expand(XML, "<a><element><content><element></a>", 4, &mut random);
        let path = expand(XPATH, "<any>", 4, &mut random);
        assert_eq!(ours(&xml, &path), theirs(&xml, &path), "{path} in {xml}");
    }
}

/// The expected values are those of Java 17, whose XPath is Hive's.
#[test]
fn sxd_xpath_differs_from_java() {
    for (xml, path, expected) in [
        ("<a><b>1</b><b>3</b></a>", "a/b > 2", "true"),
        ("<a/>", "a/b != 1", "false"),
        ("<a/>", "-count(a/b)", "0"),
        ("<a xmlns='urn:a'><b>1</b></a>", "a/b", "1"),
        ("<a><c/><b k='1'><d/></b><e/></a>", "count(//@k/following::*)", "2"),
    ] {
        assert_eq!(ours(xml, path), expected, "{path}");
        assert_ne!(theirs(xml, path), expected, "{path}");
    }
}

#[test]
fn an_attribute_has_nodes_before_it_and_a_rounded_zero_has_a_sign() {
    assert_eq!(ours("<a><c/><b k='1'><d/></b><e/></a>", "count(//@k/preceding::*)"), "1");
    assert_eq!(ours("<a/>", "1 div round(-0.4)"), "-Infinity");
}
