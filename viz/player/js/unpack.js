// Reads what viz/player/browser.py packs.

const TYPES = { int8: Int8Array, int16: Int16Array, int32: Int32Array, float64: Float64Array };
const padded = (size) => Math.ceil(size / 8) * 8;

/** `{header, columns}`, where each column is a typed array. */
export function unpack(bytes) {
  // A copy, because typed arrays need alignment and `bytes` is a view into a larger message.
  const { buffer } = new Uint8Array(bytes);
  const size = new DataView(buffer).getUint32(0, true);
  const { header, layout } = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, size)));
  const columns = {};
  let offset = 8 + padded(size);
  for (const [name, type, length] of layout) {
    columns[name] = new TYPES[type](buffer, offset, length);
    offset += padded(columns[name].byteLength);
  }
  return { header, columns };
}
