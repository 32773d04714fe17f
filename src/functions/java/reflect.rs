//! `reflect` and `reflect2`, for the methods that are built in.

use combdb_types::HiveType;

use super::methods::{METHODS_OF_VALUES, Method, STATIC_METHODS};
use crate::call::Call;
use crate::error::bail;
use crate::{Result, Typed, java_text};

/// The result as Java prints it. An exception gives NULL.
pub fn reflect(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    let (class, name) = (call.constant_text(0)?.to_owned(), call.constant_text(1)?.to_owned());
    call.arguments.drain(..2);
    let methods = STATIC_METHODS.iter().filter(|(known, _)| *known == class).flat_map(|(_, methods)| *methods);
    let environment = call.environment;
    java_text(invoke(call, methods, &class, &name)?, environment)
}

/// A method of the first argument. An exception fails the statement.
pub fn reflect2(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    let (receiver, name) = (call.ty(0)?.to_string(), call.constant_text(1)?.to_owned());
    call.arguments.remove(1);
    invoke(call, METHODS_OF_VALUES.iter(), &receiver, &name)
}

/// As in Hive, no argument is widened to fit a parameter.
fn invoke<'m>(mut call: Call, mut methods: impl Iterator<Item = &'m Method>, owner: &str, name: &str) -> Result<Typed> {
    let fits = |(argument, parameter): (&Typed, &HiveType)| {
        argument.ty == *parameter || argument.ty == HiveType::Void || (argument.ty.is_text() && parameter.is_text())
    };
    let found = methods.find(|(names, parameters, _)| {
        names.split(' ').any(|known| known == name)
            && parameters.len() == call.arguments.len()
            && call.arguments.iter().zip(*parameters).all(fits)
    });
    let Some((_, parameters, bind)) = found else {
        let own = usize::from(call.name == "reflect2");
        let types: Vec<_> = call.arguments[own..].iter().map(|argument| argument.ty.to_string()).collect();
        bail!("{owner}.{name}({}) is not built in: call it from a Java function of your own", types.join(", "));
    };
    parameters.iter().enumerate().try_for_each(|(index, ty)| call.convert(index, ty))?;
    call.name = format!("{} {owner}.{name}", call.name).into();
    bind(call)
}
