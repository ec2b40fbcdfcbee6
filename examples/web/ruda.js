// Launches any kernel that Ruda has exported as WGSL, from its signature alone.

const TAG = 1n;
const SIZES = { bool: 1, c64: 8, c128: 16, f4e2m1: 1 };
const sizeOf = (dtype) => SIZES[dtype] ?? dtype.match(/\d+/)[0] / 8;
const roundUp = (number, unit) => Math.ceil(number / unit) * unit;

// Expressions. Integers are BigInts.

const modulo = (a, b) => (b ? ((a % b) + b) % b : typeof b === "bigint" ? 0n : NaN);
const OPERATIONS = {
  add: (a, b) => a + b, sub: (a, b) => a - b, mul: (a, b) => a * b, div: (a, b) => a / b, neg: (a) => -a,
  mod: modulo, quot: (a, b) => a / b, rem: (a, b) => a % b, pow: (a, b) => a ** b,
  floordiv: (a, b) => (typeof a !== "bigint" ? Math.floor(a / b) : b ? (a - modulo(a, b)) / b : 0n),
  min: (a, b) => (a < b ? a : b), max: (a, b) => (a > b ? a : b), abs: (a) => (a < 0 ? -a : a),
  eq: (a, b) => a == b, ne: (a, b) => a != b, lt: (a, b) => a < b, le: (a, b) => a <= b, within: (i, n) => 0 <= i && i < n,
  and: (a, b) => a & b, or: (a, b) => a | b, xor: (a, b) => a ^ b, shl: (a, n) => a << n, shr: (a, n) => a >> n,
  select: (condition, yes, no) => (condition ? yes : no), cast: (a) => a, rsqrt: (a) => 1 / Math.sqrt(a),
};
for (const name of "sqrt cbrt hypot exp expm1 log log2 log10 log1p floor ceil trunc sin cos tan asin acos atan atan2 tanh".split(" ")) {
  OPERATIONS[name] = Math[name];
}

function convert(value, dtype) {
  if (dtype === "bool") return Boolean(value);
  if (dtype === "f64" || dtype === "f32") return dtype === "f32" ? Math.fround(Number(value)) : Number(value);
  if (dtype === "int") return BigInt(value);
  if (!/^[iu]/.test(dtype)) throw new Error(`this launcher has no numbers of ${dtype}`);
  const bits = Number(dtype.slice(1)), wrap = dtype[0] === "i" ? BigInt.asIntN : BigInt.asUintN;
  if (typeof value !== "number") return wrap(bits, BigInt(value));
  // A float saturates.
  const least = dtype[0] === "i" ? -(1n << BigInt(bits - 1)) : 0n, most = wrap(bits, least - 1n);
  return value <= least ? least : value >= most ? most : BigInt(Math.trunc(value) || 0);
}

function evaluate({ op, dtype, args }, launch) {
  if (op === "const") return convert({ inf: Infinity, "-inf": -Infinity, nan: NaN }[args[0]] ?? args[0], dtype);
  if (op in launch) return convert(launch[op](...args), dtype);
  const operands = args.map((arg) => evaluate(arg, launch));
  if (op === "bitcast" && /^f(32|64)$/.test(args[0].dtype)) {
    const floats = new (args[0].dtype === "f32" ? Float32Array : Float64Array)(operands);
    return convert(BigInt(new (args[0].dtype === "f32" ? Uint32Array : BigUint64Array)(floats.buffer)[0]), dtype);
  }
  if (!(op in OPERATIONS)) throw new Error(`this launcher cannot work out \`${op}\``);
  return convert(OPERATIONS[op](...operands), dtype);
}

// Records

function describe(site, words) {
  const pieces = site.message.map((piece) => {
    if (typeof piece === "string") return piece;
    const next = () => words.next().value, single = () => new Float32Array(new BigUint64Array([next()]).buffer)[0];
    if (piece.dtype === "c64") return `(${single()}, ${single()})`;
    if (piece.dtype === "f64") return new Float64Array(new BigUint64Array([next()]).buffer)[0];
    if (piece.dtype === "f32") return single();
    return /^b?f/.test(piece.dtype) ? `${piece.dtype}(0x${next().toString(16)})` : convert(next(), piece.dtype);
  });
  return pieces.join("");
}

async function report(device, signature, buffers) {
  const siteOf = (header) => signature.sites[Number(header & 0xffffffffn)];
  if (buffers.$log) {
    const words = new BigUint64Array(await read(device, buffers.$log)).subarray(1).values();
    for (let header; (header = words.next().value); ) console.log(describe(siteOf(header), words).trimEnd());
  }
  if (buffers.$failure) {
    const words = new BigUint64Array(await read(device, buffers.$failure)).values(), header = words.next().value;
    if (header) throw new Error(`${siteOf(header).kind}: ${describe(siteOf(header), words)} at ${siteOf(header).at.at(-1)}`);
  }
}

// Launches

/** A device with the features that these kernels need, and its adapter's limits on the sizes of buffers and blocks. */
export async function open(signatures) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error("this browser has no WebGPU");
  const limits = ["maxBufferSize", "maxStorageBufferBindingSize", "maxStorageBuffersPerShaderStage"];
  limits.push("maxComputeInvocationsPerWorkgroup", "maxComputeWorkgroupSizeX", "maxComputeWorkgroupStorageSize");
  return adapter.requestDevice({
    requiredFeatures: signatures.flatMap((signature) => signature.features),
    requiredLimits: Object.fromEntries(limits.map((name) => [name, adapter.limits[name]])),
  });
}

/** A copy of a buffer that has the usage COPY_SRC. */
export async function read(device, buffer) {
  const copy = device.createBuffer({ size: buffer.size, usage: GPUBufferUsage.COPY_DST | GPUBufferUsage.MAP_READ });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const bytes = copy.getMappedRange().slice(0);
  copy.destroy();
  return bytes;
}

function stridesOf({ shape, strides }) {
  return strides ?? shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));
}

function checkTensor(binding, tensor, limit) {
  const { name, rank, dtype, alignment, unit_axis: unit } = binding;
  if (tensor?.shape.length !== rank) throw new Error(`\`${name}\` must be a tensor of rank ${rank}`);
  const strides = stridesOf(tensor), steps = strides.map((stride, axis) => (axis === unit || tensor.shape[axis] < 2 ? 0 : stride));
  if (tensor.buffer.size % 16) throw new Error(`the size of \`${name}\`'s buffer must be a multiple of 16`);
  if (unit !== null && tensor.shape[unit] > 1 && strides[unit] !== 1) throw new Error(`axis ${unit} of \`${name}\` must have a stride of 1`);
  if ([tensor.start ?? 0, ...steps.map((step) => step * sizeOf(dtype))].some((bytes) => bytes % alignment)) {
    throw new Error(`\`${name}\` and its rows must start at multiples of ${alignment} bytes`);
  }
  if (tensor.buffer.size / sizeOf(dtype) > limit) throw new Error(`\`${name}\` has more than ${limit} elements`);
}

function piecesOf({ rank, partitions }, given) {
  const extents = Array(rank).fill(1);
  for (const { name, shape, axes } of partitions) {
    axes.forEach((extent, axis) => {
      if (extent !== null && shape[axis]) extents[extent] = Math.ceil(given[name].shape[axis] / shape[axis]);
    });
  }
  return extents;
}

/**
 * Gives `launch(arguments, extents)`. The arguments go by name: numbers, and tensors as {buffer, shape, strides, start},
 * whose strides count elements and whose start counts bytes; by default it is dense. The extents are `.over`'s shape or
 * the count of blocks, and partitions need none. The launch's promise fails if one of the kernel's checks does.
 */
export async function load(device, code, signature) {
  if (signature.format !== 1 || signature.target.name !== "wgsl") throw new Error("expected a WGSL signature of format 1");
  const module = device.createShaderModule({ code });
  const problems = (await module.getCompilationInfo()).messages.filter((message) => message.type === "error");
  if (problems.length) throw new Error(`line ${problems[0].lineNum} of the shader: ${problems[0].message}`);
  const pipeline = await device.createComputePipelineAsync({ layout: "auto", compute: { module, entryPoint: signature.entry } });
  const { STORAGE, UNIFORM, COPY_SRC, COPY_DST } = GPUBufferUsage;

  return async function launch(given, extents = piecesOf(signature.launch, given)) {
    if (extents.includes(0)) return;
    const limit = signature.size_limit ?? Infinity;
    const leaves = {
      arg(name) {
        if (!(name in given)) throw new Error(`the argument \`${name}\` is missing`);
        return given[name];
      },
      shape: (name, axis) => given[name].shape[axis],
      stride: (name, axis) => (given[name].shape[axis] > 1 ? stridesOf(given[name])[axis] : 0),
      address: (name) => given[name].start ?? 0,
      extent: (axis) => extents[axis] ?? 1,
      tag: () => TAG,
    };
    const valueOf = (expression) => evaluate(expression.value, leaves);
    const tensors = signature.bindings.filter((binding) => !binding.bytes);
    tensors.forEach((binding) => checkTensor(binding, given[binding.name], limit));
    if (extents.reduce((a, b) => a * b, 1) > limit) throw new Error(`the launch is larger than ${limit}`);
    for (const condition of [...signature.contract, ...signature.conditions, ...signature.race_free]) {
      if (!valueOf(condition)) throw new Error(`the launch breaks the condition ${condition.text}`);
    }

    const packed = new DataView(new ArrayBuffer(roundUp(signature.parameter_bytes + 1, 16))), own = {};
    const buffers = signature.bindings.map(({ name, bytes, offset }) => {
      if (bytes) return (own[name] = device.createBuffer({ size: bytes, usage: STORAGE | COPY_SRC }));
      packed.setInt32(offset, leaves.address(name), true);
      return given[name].buffer;
    });
    for (const scalar of signature.scalars) {
      packed[{ i32: "setInt32", u32: "setUint32", f32: "setFloat32" }[scalar.dtype]](scalar.offset, Number(valueOf(scalar)), true);
    }
    own.parameters = device.createBuffer({ size: packed.byteLength, usage: UNIFORM | COPY_DST });

    device.pushErrorScope("validation");
    device.queue.writeBuffer(own.parameters, 0, packed);
    const entries = [own.parameters, ...buffers].map((buffer, binding) => ({ binding, resource: { buffer } }));
    const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(...signature.grid.map((axis) => Number(valueOf(axis))));
    pass.end();
    device.queue.submit([encoder.finish()]);
    try {
      const error = await device.popErrorScope();
      if (error) throw new Error(error.message);
      await report(device, signature, own);
    } finally {
      Object.values(own).forEach((buffer) => buffer.destroy());
    }
  };
}
