export { classify } from "./classify.js";
export { classifyOne } from "./batcher.js";
export { connect } from "./connect.js";
