//! Standard input and output as lines, with no frame able to end the connection.

use std::io;

use agent_client_protocol::Lines;
use futures::{Sink, Stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin};

const FRAME_LIMIT: u64 = 32 * 1024 * 1024;

/// Stands for a frame that cannot be passed on, so that the client gets a parse error for it.
const UNREADABLE: &str = "a frame that is not UTF-8, or is larger than 32 MiB";

pub fn stdio()
-> Lines<impl Sink<String, Error = io::Error> + Send, impl Stream<Item = io::Result<String>> + Send> {
    let output = futures::sink::unfold(tokio::io::stdout(), |mut stdout, line: String| async move {
        stdout.write_all((line + "\n").as_bytes()).await?;
        stdout.flush().await.map(|()| stdout)
    });
    let input = futures::stream::try_unfold(BufReader::new(tokio::io::stdin()), |mut stdin| async move {
        Ok(frame(&mut stdin).await?.map(|frame| (frame, stdin)))
    });
    Lines::new(output, input)
}

async fn frame(stdin: &mut BufReader<Stdin>) -> io::Result<Option<String>> {
    let mut too_large = false;
    loop {
        let mut bytes = Vec::new();
        let length = (&mut *stdin).take(FRAME_LIMIT).read_until(b'\n', &mut bytes).await?;
        if length as u64 == FRAME_LIMIT && !bytes.ends_with(b"\n") {
            too_large = true;
            continue;
        }
        let text = String::from_utf8(bytes).ok().filter(|_| !too_large);
        match text.as_deref().unwrap_or(UNREADABLE).trim_start_matches('\u{feff}').trim() {
            "" if length == 0 => return Ok(None),
            "" => {}
            line => return Ok(Some(line.to_owned())),
        }
    }
}
