// Why the client did not do what it was asked.

/** The game refused an input, which changed nothing. The message is the game's reason. */
export class Refused extends Error {
  /** @override */
  name = 'Refused';
}

/** The visit is over, or has not begun. An input that had no outcome may or may not have taken effect. */
export class Disconnected extends Error {
  /** @override */
  name = 'Disconnected';
}

/** Bytes that are not what the protocol says. */
export class Malformed extends Error {
  /** @override */
  name = 'Malformed';
}
