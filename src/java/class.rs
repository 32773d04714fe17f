//! A class that the JVM has loaded, and the binding of a call.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::ArrayRef;
use combdb_types::HiveType;

use crate::jvm::{Jvm, Order};
use crate::message::{Reader, Writer};
use crate::{Call, Error, Result, Setup};

/// In the order of `Kind` in Function.java.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Aggregate,
    Table,
}

#[derive(Clone)]
pub struct Class {
    /// Of the function.
    pub name: String,
    pub class: String,
    pub kind: Kind,
    pub is_deterministic: bool,
    pub is_stateful: bool,
    pub(crate) jvm: Arc<Jvm>,
    pub(crate) setup: Arc<Setup>,
}

pub struct Argument {
    pub ty: HiveType,
    /// One value. It is sent once, and the function is told that it is constant.
    pub constant: Option<ArrayRef>,
}

/// What an aggregate is told of its call.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub is_windowed: bool,
    pub is_distinct: bool,
    pub has_star: bool,
}

impl Class {
    pub(crate) fn load(jvm: Arc<Jvm>, name: &str, class: &str, jars: &[PathBuf], setup: Setup) -> Result<Self> {
        let mut request = Writer::default();
        request.count(jars.len());
        jars.iter().for_each(|jar| request.bytes(jar.as_os_str().as_encoded_bytes()));
        request.bytes(class);
        let answer = jvm.ask(Order::Load, 0, &request, &setup.is_cancelled)?;
        let mut answer = Reader(&answer);
        let kind = match answer.array()? {
            [0] => Kind::Scalar,
            [1] => Kind::Aggregate,
            _ => Kind::Table,
        };
        let (is_deterministic, is_stateful) = (answer.flag()?, answer.flag()?);
        let (name, class) = (name.to_owned(), class.to_owned());
        Ok(Self { name, class, kind, is_deterministic, is_stateful, jvm, setup: Arc::new(setup) })
    }

    /// Makes an instance and initialises it.
    pub fn bind(&self, arguments: &[Argument], usage: Usage) -> Result<Call> {
        let mut request = Writer::default();
        request.bytes(&self.name);
        request.bytes(&self.class);
        request.count(self.setup.settings.len());
        for (key, value) in &self.setup.settings {
            request.bytes(key);
            request.bytes(value);
        }
        request.count(arguments.len());
        for Argument { ty, constant } in arguments {
            request.ty(ty);
            request.flag(constant.is_some());
            constant.iter().for_each(|value| request.column(value, ty));
        }
        [usage.is_windowed, usage.is_distinct, usage.has_star].into_iter().for_each(|flag| request.flag(flag));
        let number = self.jvm.next_number();
        let answer = self.jvm.ask(Order::Bind, number, &request, &self.setup.is_cancelled);
        let result = answer.and_then(|answer| Reader(&answer).ty()).map_err(|cause| self.blamed(cause))?;
        let columns = arguments.iter().filter(|it| it.constant.is_none()).map(|it| it.ty.clone()).collect();
        Ok(Call { class: self.clone(), number, columns, result })
    }

    pub(crate) fn blamed(&self, cause: Error) -> Error {
        Error::at(format_args!("function {} ({})", self.name, self.class), cause)
    }
}
