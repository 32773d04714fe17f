//! The messages of Hive's `TCLIService.thrift`, with only the fields that this server reads or writes.
//!
//! Messages of the same shape share one struct, whose name has no `T`. A union is a struct with one field set.

use combdb_thrift::{Binary, Map, Strings, structs};

/// Of `TFetchOrientation`.
pub(crate) const FETCH_NEXT: i32 = 0;
pub(crate) const FETCH_FIRST: i32 = 4;

/// Of `TOperationState`.
pub(crate) const RUNNING_STATE: i32 = 1;
pub(crate) const FINISHED_STATE: i32 = 2;
pub(crate) const CANCELED_STATE: i32 = 3;
pub(crate) const ERROR_STATE: i32 = 5;
pub(crate) const TIMEDOUT_STATE: i32 = 8;

structs! {
    /// The default is success.
    TStatus {
        1 status_code: i32, 3 sql_state: Option<String>, 4 error_code: Option<i32>, 5 error_message: Option<String>
    }
    THandleIdentifier { 1 guid: Binary, 2 secret: Binary }
    TSessionHandle { 1 session_id: THandleIdentifier }
    TOperationHandle { 1 operation_id: THandleIdentifier, 2 operation_type: i32, 3 has_result_set: bool }

    /// How every request to a session starts. `TCloseSessionReq` and some others have nothing more.
    SessionReq { 1 session_handle: TSessionHandle }
    /// How every request to an operation starts. Only `TFetchResultsReq` has more that is read.
    OperationReq { 1 operation_handle: TOperationHandle }
    /// How every response starts, but for `TGetQueryIdResp`.
    StatusResp { 1 status: TStatus }
    /// `TExecuteStatementResp`, and the response to each catalog call.
    OperationResp { 1 status: TStatus, 2 operation_handle: TOperationHandle }

    TOpenSessionReq { 1 client_protocol: i32, 4 configuration: Map<String> }
    TOpenSessionResp {
        1 status: TStatus, 2 server_protocol_version: i32, 3 session_handle: Option<TSessionHandle>,
        4 configuration: Option<Map<String>>
    }
    TGetInfoReq { 1 session_handle: TSessionHandle, 2 info_type: i32 }
    TGetInfoResp { 1 status: TStatus, 2 info_value: TGetInfoValue }
    TGetInfoValue { 1 string_value: Option<String>, 6 len_value: Option<i64> }

    TExecuteStatementReq {
        1 session_handle: TSessionHandle, 2 statement: Option<String>, 3 conf_overlay: Map<String>, 4 run_async: bool,
        5 query_timeout: i64
    }
    TGetOperationStatusResp {
        1 status: TStatus, 2 operation_state: i32, 3 sql_state: Option<String>, 4 error_code: Option<i32>,
        5 error_message: Option<String>, 9 has_result_set: Option<bool>
    }
    TGetQueryIdResp { 1 query_id: String }

    TGetSchemasReq { 3 schema_name: String }
    TGetTablesReq { 3 schema_name: String, 4 table_name: String, 5 table_types: Vec<String> }
    TGetColumnsReq { 3 schema_name: String, 4 table_name: String, 5 column_name: String }
    TGetFunctionsReq { 4 function_name: String }
    TGetPrimaryKeysReq { 3 schema_name: String, 4 table_name: String }
    TGetCrossReferenceReq {
        3 parent_schema_name: String, 4 parent_table_name: String,
        6 foreign_schema_name: String, 7 foreign_table_name: String
    }

    TGetResultSetMetadataResp { 1 status: TStatus, 2 schema: TTableSchema }
    TTableSchema { 1 columns: Vec<TColumnDesc> }
    TColumnDesc { 1 column_name: String, 2 type_desc: TTypeDesc, 3 position: i32 }
    TTypeDesc { 1 types: Vec<TTypeEntry> }
    TTypeEntry { 1 primitive_entry: TPrimitiveTypeEntry }
    TPrimitiveTypeEntry { 1 r#type: i32, 2 type_qualifiers: Option<TTypeQualifiers> }
    TTypeQualifiers { 1 qualifiers: Map<TTypeQualifierValue> }
    TTypeQualifierValue { 1 i32_value: i32 }

    TFetchResultsReq { 1 operation_handle: TOperationHandle, 2 orientation: i32, 3 max_rows: i64, 4 fetch_type: i16 }
    TFetchResultsResp { 1 status: TStatus, 2 has_more_rows: bool, 3 results: TRowSet }
    /// `rows` is required, and stays empty: the rows go by columns.
    TRowSet { 1 start_row_offset: i64, 2 rows: Vec<TRow>, 3 columns: Vec<TColumn> }
    TRow {}
    /// Each of these has a value for every row, and in `nulls` a bit that is set for each NULL.
    TColumn {
        1 bool_val: Option<TBoolColumn>, 2 byte_val: Option<TByteColumn>, 3 i16_val: Option<TI16Column>,
        4 i32_val: Option<TI32Column>, 5 i64_val: Option<TI64Column>, 6 double_val: Option<TDoubleColumn>,
        7 string_val: Option<TStringColumn>, 8 binary_val: Option<TBinaryColumn>
    }
    TBoolColumn { 1 values: Vec<bool>, 2 nulls: Binary }
    TByteColumn { 1 values: Vec<i8>, 2 nulls: Binary }
    TI16Column { 1 values: Vec<i16>, 2 nulls: Binary }
    TI32Column { 1 values: Vec<i32>, 2 nulls: Binary }
    TI64Column { 1 values: Vec<i64>, 2 nulls: Binary }
    TDoubleColumn { 1 values: Vec<f64>, 2 nulls: Binary }
    TStringColumn { 1 values: Strings, 2 nulls: Binary }
    TBinaryColumn { 1 values: Strings, 2 nulls: Binary }
}
