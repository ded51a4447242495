// Numbers, and vectors of three.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const rounded = (value) => Math.round(value * 1e4) / 1e4;
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const sum = (...terms) => [0, 1, 2].map((axis) => terms.reduce((total, [k, v]) => total + k * v[axis], 0));
export const unit = (v) => sum([1 / Math.hypot(...v), v]);
