//! Builds the Tokio runtime that a command runs on.

pub fn build(threads: bool) -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = if threads {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    // Wasm guests yield often. With Tokio's default interval, a timer or a socket would wait for about sixty
    // of their time slices.
    builder.enable_all().event_interval(2).build()
}
