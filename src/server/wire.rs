//! TCLIService's calls and replies. A call is read whole, within limits, before it is given a type.

use std::io::{self, Read};

use combdb_hiveql::limits::MAX_STATEMENT_BYTES;
use combdb_thrift::{Limits, Thrift, Value};
use thrift::protocol::{TMessageIdentifier, TMessageType, TOutputProtocol};
use thrift::{ApplicationError, ApplicationErrorKind};

/// Room for the longest statement.
const MAX_CALL_BYTES: usize = MAX_STATEMENT_BYTES + (1 << 20);
const MAX_CALL_VALUES: usize = 100_000;

/// A message's body is a struct, with the request or the response in one of these fields.
pub(crate) const REQUEST: i16 = 1;
pub(crate) const RESPONSE: i16 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub header: TMessageIdentifier,
    pub body: Value,
}

impl Message {
    pub fn read(source: impl Read) -> io::Result<Self> {
        match combdb_thrift::Message::read(source, Limits { bytes: MAX_CALL_BYTES, values: MAX_CALL_VALUES }) {
            Ok(combdb_thrift::Message { header, body }) => Ok(Self { header, body }),
            Err(cause) => Err(io::Error::other(format!("the call is cut short, malformed or too large: {cause}"))),
        }
    }

    pub fn request<T: Thrift + Default>(&self) -> T {
        self.body.field(REQUEST)
    }

    pub fn reply(&self, response: impl Thrift) -> io::Result<Vec<u8>> {
        let header = TMessageIdentifier { message_type: TMessageType::Reply, ..self.header.clone() };
        encode(&header, RESPONSE, response)
    }

    /// The reply to a call of a method that there is not.
    pub fn refusal(&self) -> io::Result<Vec<u8>> {
        let header = TMessageIdentifier { message_type: TMessageType::Exception, ..self.header.clone() };
        let message = format!("Invalid method name: '{}'", header.name);
        let error = ApplicationError::new(ApplicationErrorKind::UnknownMethod, message);
        combdb_thrift::encode(&header, |out| thrift::Error::write_application_error_to_out_protocol(&error, out))
    }
}

/// A message whose body has one field.
pub(crate) fn encode(header: &TMessageIdentifier, id: i16, field: impl Thrift) -> io::Result<Vec<u8>> {
    combdb_thrift::encode(header, |out| field.write_field(id, out).and_then(|()| out.write_field_stop()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tcli::{TExecuteStatementReq, TGetTablesReq};

    fn call(request: impl Thrift) -> Vec<u8> {
        encode(&TMessageIdentifier::new("Method", TMessageType::Call, 3), REQUEST, request).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_read_back_and_cut_ones_fail(
            statement: Option<String>, conf_overlay: Vec<(String, String)>, run_async: bool, query_timeout: i64,
            cut: prop::sample::Index,
        ) {
            let session_handle = Default::default();
            let request = TExecuteStatementReq { session_handle, statement, conf_overlay, run_async, query_timeout };
            let bytes = call(request.clone());
            prop_assert_eq!(Message::read(&bytes[..]).unwrap().request::<TExecuteStatementReq>(), request);
            prop_assert!(Message::read(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }

    #[test]
    fn oversized_calls_are_refused() {
        // A header with no name, and then a struct as the first field of each of 20 structs.
        let deep = [&[0x80, 1, 0, 1][..], &[0; 8], &[12, 0, 1].repeat(20), &[0; 21]].concat();
        let long = call(TGetTablesReq { table_types: vec![String::new(); MAX_CALL_VALUES], ..Default::default() });
        for bytes in [deep, long] {
            assert!(Message::read(&bytes[..]).unwrap_err().to_string().contains("too many"));
        }
        let huge_name = [0x80, 1, 0, 1, 0x7f, 0xff, 0xff, 0xff];
        assert!(Message::read(&huge_name[..]).unwrap_err().to_string().contains("exceeds maximum"));
    }
}
