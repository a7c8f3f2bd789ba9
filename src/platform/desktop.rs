//! Shows desktop notifications.

use std::process::{Command, Stdio};

/// Shows a notification if a desktop is available. The text is passed as an argument, so it never runs as
/// code.
pub fn show(title: &str, text: &str) {
    let mut command = if cfg!(target_os = "macos") {
        let script =
            "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        let mut command = Command::new("osascript");
        command.args(["-e", script, "--", title, text]);
        command
    } else {
        // Notification servers read the body as markup.
        let plain = text.replace('&', "&amp;").replace('<', "&lt;").replace('\\', "\\\\");
        let mut command = Command::new("notify-send");
        command.args(["--app-name=hookcage", "--", title, &plain]);
        command
    };
    if let Ok(mut child) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        let _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}
