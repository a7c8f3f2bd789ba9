//! Builds the Tokio runtime that a command runs on.

pub fn build(threads: bool) -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = match threads {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    // Guests yield all the time, and a timer or a socket must not wait for sixty of their turns.
    builder.enable_all().event_interval(2).build()
}
