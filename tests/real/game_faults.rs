//! What an operator sees of messages and handlers that fail.
