//! The `combdb` binary.

fn main() -> std::process::ExitCode {
    combdb_cli::tune_allocator();
    combdb_cli::main(std::env::args_os()).into()
}
