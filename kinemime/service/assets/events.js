// How the page's parts hear of one another: the socket's messages by their types, and "down", "task" and "catalog".

const listeners = {};

export function on(type, listener) {
  (listeners[type] ??= []).push(listener);
}

export function announce(type, news) {
  listeners[type]?.forEach((listener) => listener(news));
}
