// How the page's parts hear of one another: the socket's messages go by their types, and the page's own news by a word.

const listeners = {};

export function on(type, listener) {
  (listeners[type] ??= []).push(listener);
}

export function announce(type, news) {
  listeners[type]?.forEach((listener) => listener(news));
}
