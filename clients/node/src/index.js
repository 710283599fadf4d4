export { classify } from "./classify.js";
export { connect } from "./connect.js";
