//! The agents that take a plugin in place of a command.
