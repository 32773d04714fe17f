//! `serialization.encoding`, which names a charset as Java does.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, FileFormat, Result};

/// A web encoding's label, and Java's other names for it or for a part of it, as [`bare`] leaves them. Those that differ
/// from a label only in their punctuation are not listed.
const JAVA_NAMES: &[(&str, &[&str])] = &[
    ("big5", &["cp950", "big5hk", "big5hkscs", "big5hk2001", "big5hkscs2001", "ms950hkscs", "big5solaris"]),
    (
        "euc-jp",
        &["eucjp", "eucjis", "eucjplinux", "eucjpopen", "eucjpsolaris", "extendedunixcodepackedformatforjapanese"],
    ),
    ("euc-kr", &["euckr", "cp949", "cp949c", "cp970", "cp5601", "ksc56011987", "ibmeuckr"]),
    ("gb18030", &["gb180302022"]),
    ("gbk", &["cp936", "mswin936", "euccn", "gb231280", "gb23121980"]),
    ("iso-2022-jp", &["iso2022jp", "jis", "jisencoding", "csjisencoding", "cp50220", "cp50221", "windowsiso2022jp"]),
    ("iso-8859-1", &["cp367", "cp646", "us", "ascii7", "csascii", "iso646us", "isoir6", "ansix341986", "cp5348"]),
    ("iso-8859-2", &["cp912"]),
    ("iso-8859-3", &["cp913"]),
    ("iso-8859-4", &["cp914"]),
    ("iso-8859-5", &["cp915"]),
    ("iso-8859-6", &["cp1089"]),
    ("iso-8859-7", &["cp813"]),
    ("iso-8859-8", &["cp916"]),
    ("iso-8859-9", &["cp920"]),
    ("iso-8859-15", &["cp923", "latin0", "latin9", "csisolatin0", "csiso885915", "iso885915fdis"]),
    ("iso-8859-16", &["iso885916", "latin10", "l10", "isoir226", "csiso885916", "iso8859162001"]),
    ("koi8-r", &["koi8r"]),
    ("koi8-u", &["koi8u"]),
    ("macintosh", &["macroman"]),
    ("shift_jis", &["shiftjis", "cp932", "cp942", "cp942c", "cp943", "cp943c", "windows31j", "cswindows31j", "pck"]),
    ("utf-16be", &["utf16be", "unicodebig", "unicodebigunmarked", "iso10646ucs2"]),
    ("utf-16le", &["utf16", "utf16le", "utf16lebom", "unicodelittle", "unicodelittleunmarked"]),
    ("windows-874", &["cp874", "tis620", "tis6202533"]),
    ("windows-1250", &["cp5346"]),
    ("windows-1251", &["cp5347", "ansi1251"]),
    ("windows-1253", &["cp5349"]),
    ("windows-1254", &["cp5350"]),
    ("windows-1257", &["cp5353"]),
    ("x-mac-cyrillic", &["maccyrillic", "macukraine"]),
];

/// The DOS code pages, which the web lacks: a name, and then the characters of the bytes from 128 on.
const CODE_PAGES: &str = include_str!("code_pages.txt");

#[derive(Clone)]
pub enum Charset {
    Web(&'static Encoding),
    CodePage { name: &'static str, upper_half: Vec<char> },
}

impl Charset {
    fn named(name: &str) -> Option<Self> {
        let (label, bare) = (name.replace('_', "-"), bare(name));
        let from_java = JAVA_NAMES.iter().find(|(_, names)| names.contains(&&*bare)).map(|(label, _)| *label);
        let labels = [name, &label, &bare];
        let web =
            from_java.into_iter().chain(labels).find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        if let Some(encoding) = web {
            return Some(Self::Web(encoding));
        }
        let (name, upper_half) =
            CODE_PAGES.lines().filter_map(|line| line.split_once(' ')).find(|page| page.0 == bare)?;
        Some(Self::CodePage { name, upper_half: upper_half.chars().collect() })
    }

    fn utf16(&self) -> Option<&'static Encoding> {
        match *self {
            Self::Web(encoding) if encoding == UTF_16LE || encoding == UTF_16BE => Some(encoding),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Web(encoding) => encoding.name(),
            Self::CodePage { name, .. } => name,
        }
    }

    /// The text, and whether any bytes were read as U+FFFD.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> (Cow<'a, str>, bool) {
        let upper_half = match self {
            Self::Web(encoding) => return encoding.decode_without_bom_handling(bytes),
            Self::CodePage { .. } if bytes.is_ascii() => return (String::from_utf8_lossy(bytes), false),
            Self::CodePage { upper_half, .. } => upper_half,
        };
        let decode = |&byte: &u8| if byte.is_ascii() { byte.into() } else { upper_half[usize::from(byte - 128)] };
        let text: String = bytes.iter().map(decode).collect();
        let had_errors = text.contains(char::REPLACEMENT_CHARACTER);
        (text.into(), had_errors)
    }

    /// `None` if the text has a character that this lacks.
    pub fn encode<'a>(&self, text: &'a str) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Web(encoding) => {
                let (bytes, _, had_errors) = encoding.encode(text);
                (!had_errors).then_some(bytes)
            }
            Self::CodePage { upper_half, .. } => {
                let encode = |c: char| match c {
                    ..='\x7F' => Some(c as u8),
                    char::REPLACEMENT_CHARACTER => None,
                    _ => upper_half.iter().position(|&known| known == c).map(|at| at as u8 + 128),
                };
                text.chars().map(encode).collect::<Option<Vec<_>>>().map(Cow::Owned)
            }
        }
    }
}

/// A name in lower case, without `x-` and punctuation. Code page 850 is `cp850`, whatever maker's name it came with.
fn bare(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let name: String = name.strip_prefix("x-").unwrap_or(&name).chars().filter(char::is_ascii_alphanumeric).collect();
    let number = ["windows", "csibm", "ibm", "ms", "cp", "ccsid"]
        .iter()
        .find_map(|maker| name.strip_prefix(maker))
        .unwrap_or(&name);
    if number.starts_with("8859") {
        return format!("iso{number}");
    }
    if number.trim_end_matches('c').parse::<u16>().is_ok() {
        format!("cp{}", number.trim_start_matches('0'))
    } else {
        name
    }
}

impl FileFormat {
    fn named_charset(&self) -> Result<Option<Charset>> {
        let Some(name) = self.property("serialization.encoding") else { return Ok(None) };
        match Charset::named(name) {
            Some(charset) if self.has_lines() || charset.utf16().is_none() => Ok(Some(charset)),
            _ => Err(Error::invalid(format!("'serialization.encoding'='{name}' is not supported"))),
        }
    }

    /// What whole lines are decoded from. `None` for UTF-8 and UTF-16.
    pub(crate) fn charset(&self) -> Result<Option<Charset>> {
        let is_unicode = |charset: &Charset| charset.utf16().is_some() || charset.name() == UTF_8.name();
        Ok(self.named_charset()?.filter(|charset| !is_unicode(charset)))
    }

    /// Its line ends are not single bytes, so it is decoded before lines are found.
    pub(crate) fn utf16(&self) -> Result<Option<&'static Encoding>> {
        Ok(self.named_charset()?.and_then(|charset| charset.utf16()))
    }
}

#[cfg(test)]
mod tests {
    use combdb_types::HiveType;

    use crate::SerDe;
    use crate::serdes::tests::{rows, strings, table};
    use crate::testing::write_file;

    #[test]
    fn javas_names_read_and_write() {
        for (names, bytes, text) in [
            ("CP949 x-windows-949 ms_949 EUC_KR 5601", &b"\xC7\xD1"[..], "한"),
            ("MS932 windows-932 Cp943C SJIS x-PCK", b"\x95\x5C", "表"),
            ("x-mswin-936 windows-936 EUC_CN", b"\xD6\xD0", "中"),
            ("Cp950 x-windows-950 Big5_HKSCS", b"\xA4\xA4", "中"),
            ("8859_1 ISO8859_1 IBM-819 819 Cp1252 ibm-1252", b"\xE9", "é"),
            ("ISO8859_15_FDIS LATIN9 8859_15", b"\xA4", "€"),
            ("MS874 TIS620 x-iso-8859-11", b"\xA1", "ก"),
            ("MacRoman x-MacRoman", b"\x8E", "é"),
            ("IBM437 Cp850 ibm-852 cp00858", b"\x82", "é"),
            ("UTF8 utf_8", b"\xC3\xA9", "é"),
        ] {
            for name in names.split(' ') {
                let format = table(SerDe::LazySimple, &[HiveType::String], &[("serialization.encoding", name)]);
                assert_eq!(rows(&format, bytes), [text], "{name}");
                assert_eq!(write_file(&format, &strings(&format, &[text.into()]), 1).unwrap(), [bytes, b"\n"].concat());
            }
        }
        let ebcdic = table(SerDe::LazySimple, &[HiveType::String], &[("serialization.encoding", "Cp037")]);
        assert!(ebcdic.validate().unwrap_err().to_string().contains("'Cp037' is not supported"));
    }

    #[test]
    fn each_code_page_has_every_byte() {
        assert!(super::CODE_PAGES.lines().all(|line| line.chars().count() == "cp000 ".len() + 128));
    }
}
