import { fromJson, ScalarType } from "@bufbuild/protobuf";
import { timestampFromDate, TimestampSchema } from "@bufbuild/protobuf/wkt";

/**
 * The schema's fields of `given`, by their camelCase or snake_case names. It throws for a value of
 * the wrong type, which protobuf would turn into another: any object into a text, or a Date into 1970.
 */
export function checkedFields(schema, given) {
  expect(isObject(given), "an object");
  const fields = {};
  for (const field of schema.fields) {
    const value = given[field.localName] ?? given[field.name];
    if (value == null) continue;
    try {
      fields[field.localName] = checkedValue(field, value);
    } catch ({ message }) {
      throw new TypeError(`in "${field.localName}", ${message}`);
    }
  }
  return fields;
}

function checkedValue(field, value) {
  if (field.fieldKind === "list") {
    return expect(Array.isArray(value), "an array", value).map((item) => checkedFields(field.message, item));
  }
  if (field.fieldKind === "message") return timestampOf(value);
  switch (field.scalar) {
    case ScalarType.STRING: {
      const isWhole = Number.isSafeInteger(value) || typeof value === "bigint";
      return String(expect(typeof value === "string" || isWhole, "a string", value));
    }
    case ScalarType.BOOL:
      return Boolean(expect([true, false, 0, 1].includes(value), "true or false", value));
    case ScalarType.BYTES:
      return expect(value instanceof Uint8Array, "a Buffer or Uint8Array", value);
    default:
      return value; // A count, which protobuf checks.
  }
}

function timestampOf(value) {
  if (typeof value === "string") return fromJson(TimestampSchema, value);
  if (value instanceof Date) return timestampFromDate(value);
  return expect(isObject(value) && "seconds" in value, "a Date, an RFC 3339 string or a Timestamp", value);
}

function expect(holds, kind, value) {
  if (!holds) throw new TypeError(`expected ${kind}`);
  return value;
}

function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
