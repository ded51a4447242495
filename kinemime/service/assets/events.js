// The page's event bus. The socket's messages are emitted under their types, and the page's own events under a name.

const listeners = {};

export function on(type, listener) {
  (listeners[type] ??= []).push(listener);
}

export function emit(type, payload) {
  listeners[type]?.forEach((listener) => listener(payload));
}
