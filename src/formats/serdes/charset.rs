//! `serialization.encoding`, which names a charset as Java does.

use std::borrow::Cow;

use encoding_rs::{BIG5, Encoding, KOI8_U, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_874, WINDOWS_1252, WINDOWS_1254};

use super::big5;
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

const LATIN1: &str = "ISO-8859-1";
/// The bytes that ISO 8859 leaves to control characters, and Windows gives to `€`, `’` and others.
const CONTROLS: std::ops::Range<u8> = 0x80..0xA0;

#[derive(Clone)]
pub enum Charset {
    Web(&'static Encoding),
    /// Without the Hong Kong supplement, which the web's has.
    Big5,
    CodePage {
        name: &'static str,
        upper_half: Vec<char>,
    },
}

impl Charset {
    pub fn named(name: &str) -> Option<Self> {
        let (label, bare) = (name.replace('_', "-"), bare(name));
        let from_java = JAVA_NAMES.iter().find(|(_, names)| names.contains(&&*bare)).map(|(label, _)| *label);
        let labels = [name, &label, &bare];
        let web =
            from_java.into_iter().chain(labels).find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        if let Some(encoding) = web {
            return Some(Self::as_in_java(encoding, &bare));
        }
        let (name, upper_half) =
            CODE_PAGES.lines().filter_map(|line| line.split_once(' ')).find(|page| page.0 == bare)?;
        Some(Self::CodePage { name, upper_half: upper_half.chars().collect() })
    }

    /// The web takes some names for a related charset, in which the same bytes are other characters.
    fn as_in_java(web: &'static Encoding, bare: &str) -> Self {
        let is_iso = ["iso8859", "latin", "csisolatin"].iter().any(|start| bare.starts_with(start))
            || ["l1", "l5", "cp819", "cp920", "isoir100", "isoir148"].contains(&bare);
        let code_page = |name, own: &[(u8, char)]| {
            let high_bytes = Vec::from_iter(0x80..=0xFF);
            let mut upper_half = Vec::from_iter(web.decode_without_bom_handling(&high_bytes).0.chars());
            own.iter().for_each(|&(byte, c)| upper_half[usize::from(byte - 0x80)] = c);
            Self::CodePage { name, upper_half }
        };
        let controls = Vec::from_iter(CONTROLS.map(|byte| (byte, char::from(byte))));
        match bare {
            _ if is_iso && web == WINDOWS_1252 => code_page(LATIN1, &controls),
            _ if is_iso && web == WINDOWS_1254 => code_page("ISO-8859-9", &controls),
            _ if is_iso && web == WINDOWS_874 => code_page("ISO-8859-11", &controls),
            "koi8u" if web == KOI8_U => code_page("KOI8-U", &[(0xAE, '╝'), (0xBE, '╬')]),
            "big5" | "csbig5" | "big5solaris" if web == BIG5 => Self::Big5,
            _ => Self::Web(web),
        }
    }

    /// Whether these bytes hold ISO 8859's upper control characters, which suggests that Windows wrote them.
    pub(super) fn finds_controls(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::CodePage { upper_half, .. } if upper_half[0].is_control())
            // Without an early exit, this is done in vectors.
            && bytes.iter().fold(false, |found, byte| found | CONTROLS.contains(byte))
    }

    pub fn utf16(&self) -> Option<&'static Encoding> {
        match *self {
            Self::Web(encoding) if encoding == UTF_16LE || encoding == UTF_16BE => Some(encoding),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Web(encoding) => encoding.name(),
            Self::Big5 => BIG5.name(),
            Self::CodePage { name, .. } => name,
        }
    }

    /// The text, and whether any bytes were read as U+FFFD.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> (Cow<'a, str>, bool) {
        let upper_half = match self {
            Self::Web(encoding) => return encoding.decode_without_bom_handling(bytes),
            Self::Big5 => return big5::decode(bytes),
            Self::CodePage { name: LATIN1, .. } => return (encoding_rs::mem::decode_latin1(bytes), false),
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
            Self::Big5 => big5::encode(text).map(Cow::Owned),
            Self::CodePage { name: LATIN1, .. } => {
                encoding_rs::mem::is_str_latin1(text).then(|| encoding_rs::mem::encode_latin1_lossy(text))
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
    use crate::serdes::tests::{read, rows, strings, table};
    use crate::testing::write_file;

    #[test]
    fn javas_names_read_and_write() {
        for (names, bytes, text) in [
            ("CP949 x-windows-949 ms_949 EUC_KR 5601", &b"\xC7\xD1"[..], "한"),
            ("MS932 windows-932 Cp943C SJIS x-PCK", b"\x95\x5C", "表"),
            ("x-mswin-936 windows-936 EUC_CN", b"\xD6\xD0", "中"),
            ("Cp950 x-windows-950 Big5_HKSCS", b"\xA4\xA4", "中"),
            ("8859_1 ISO8859_1 IBM-819 819 Cp1252 ibm-1252", b"\xE9", "é"),
            ("latin1 l1 iso-ir-100 ISO_8859-1:1987 latin5 8859_9 cp920", b"\x80\x92\xE9", "\u{80}\u{92}é"),
            ("windows-1252 Cp1254", b"\x80\x92", "€’"),
            ("x-iso-8859-11", b"\x80\xA1", "\u{80}ก"),
            ("KOI8-U koi8_u", b"\xAE\xA4", "╝є"),
            ("Big5 csBig5", b"a\xA4\xC7\xC7\xB1\xC7\xE8\xC6\xA5\xC7\x7E\xA4\xA4", "a匹Дяぁユ中"),
            ("Big5-HKSCS", b"\xC7\xF7", "Д"),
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
    fn text_from_windows_is_not_taken_for_latin1_in_silence() {
        let latin1 = table(SerDe::LazySimple, &[HiveType::String], &[("serialization.encoding", "ISO-8859-1")]);
        let (_, notices) = read(&latin1, b"caf\xE9\nit\x92s\n").unwrap();
        assert!(notices.starts_with("1 line(s) held bytes from 128 to 159"), "{notices}");
        for (name, lacking) in [("ISO-8859-1", "€"), ("Big5", "⼅"), ("Big5", "ⅰ")] {
            let format = table(SerDe::LazySimple, &[HiveType::String], &[("serialization.encoding", name)]);
            let error = write_file(&format, &strings(&format, &[lacking.into()]), 1).unwrap_err();
            assert!(error.to_string().contains(&format!("a character that {name} lacks")), "{error}");
        }
    }

    #[test]
    fn each_code_page_has_every_byte() {
        assert!(super::CODE_PAGES.lines().all(|line| line.chars().count() == "cp000 ".len() + 128));
    }
}
