//! Defaults from a cluster's `*-site.xml` files.

use std::path::Path;
use std::{env, fs};

use crate::{Error, Result};

/// Each property, with its file. Hive's come after Hadoop's, and so override them.
pub(super) fn properties() -> Result<Vec<(String, String, String)>> {
    let mut properties = Vec::new();
    for folder in ["HADOOP_CONF_DIR", "HIVE_CONF_DIR"].into_iter().filter_map(env::var_os) {
        let pattern = format!("{}/*-site.xml", glob::Pattern::escape(&folder.to_string_lossy()));
        let mut files: Vec<_> = glob::glob(&pattern).map_err(Error::execution)?.flatten().collect();
        files.sort_by_key(|file| file.ends_with("hive-site.xml"));
        for file in files {
            read(&file, &mut properties)?;
        }
    }
    Ok(properties)
}

fn read(file: &Path, properties: &mut Vec<(String, String, String)>) -> Result<()> {
    let text = fs::read_to_string(file).map_err(|cause| Error::io(file.display(), cause))?;
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document =
        roxmltree::Document::parse_with_options(&text, options).map_err(|cause| Error::io(file.display(), cause))?;
    for property in document.descendants().filter(|node| node.has_tag_name("property")) {
        let part = |tag| property.children().find(|child| child.has_tag_name(tag))?.text().map(str::trim);
        if let (Some(name), Some(value)) = (part("name"), part("value")) {
            properties.push((name.to_owned(), value.to_owned(), file.display().to_string()));
        }
    }
    Ok(())
}
