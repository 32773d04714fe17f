//! SET, RESET and SHOW CONF.

use super::{misspelt, spark_settings};
use crate::session::Context;
use crate::{Error, Outcome, Result, SETTINGS};

pub(super) fn set(context: &mut Context, key: &str, value: &str) -> Result<Outcome> {
    context.session.set(key, value)?;
    misspelt::warn_of_setting(context, key);
    spark_settings::follow(context, key, value);
    Ok(Outcome::Done)
}

pub(super) fn reset(context: &mut Context, keys: &[String]) -> Result<Outcome> {
    context.session.settings.reset(keys);
    Ok(Outcome::Done)
}

pub(super) fn show(context: &Context, key: &str) -> Result<Outcome> {
    let settings = &context.session.settings;
    if key.contains(char::is_whitespace) {
        context.warn("This SET has no '=', so it changes nothing");
    }
    let line = match settings.variable(key) {
        Some(value) => format!("{key}={}", settings.shown(key, &value)),
        None => format!("{} is undefined", settings.hide_secrets(key)),
    };
    Outcome::lines("set", [line])
}

pub(super) fn list(context: &Context, with_defaults: bool) -> Result<Outcome> {
    let settings = context.session.settings.list(with_defaults);
    Outcome::lines("set", settings.iter().map(|(key, value)| format!("{key}={value}")))
}

pub(super) fn show_conf(key: &str) -> Result<Outcome> {
    let known = SETTINGS.iter().find(|setting| setting.names.contains(&key));
    let setting = known.ok_or_else(|| Error::semantic(format!("invalid configuration name {key}")))?;
    let row = [setting.default.unwrap_or_default(), setting.type_name(), setting.description];
    Outcome::strings(["default", "type", "desc"], [row.map(str::to_owned)])
}
