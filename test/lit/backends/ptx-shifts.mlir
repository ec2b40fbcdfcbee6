// The shifts for which LLVM would select the wrong instructions.
// RUN: ruda-opt %s -t 'ptx{arch=sm_80 version="7.0"}' | filecheck %s

kir.kernel @shifts(%out: !kir.buffer<?xi64>) blocks(1) threads(1, 1, 1) legal {
  %word = kir.host arg<i32>(word) : i32
  %long = kir.host arg<u64>(long) : ui64
  %first = kir.const 0 : i32
  %second = kir.const 1 : i32
  %third = kir.const 2 : i32
  %top = kir.const 31 : i32
  // CHECK-NOT: mul.wide.s32
  // CHECK:     st.global
  %bit = kir.and %word, %second : i32
  %sign = kir.sub %bit, %second : i32
  %least = kir.shl %sign, %top : i32
  %extended = kir.cast %least : i64
  kir.store %out[%first], %extended
  %extended_sign = kir.cast %sign : i64
  kir.store %out[%second], %extended_sign
  // CHECK:     setp.lt.u64 [[INSIDE:%p\d+]], %rd{{\d+}}, 64;
  // CHECK:     selp.b64 {{.*}}, 0, [[INSIDE]];
  %zero = kir.const 0 : ui64
  %last = kir.const 63 : ui64
  %width = kir.const 64 : ui64
  %ones = kir.popcount %long : ui64
  %one = kir.const 1 : ui64
  %high = kir.shl %ones, %last : ui64
  %low = kir.shr %ones, %one : ui64
  %count = kir.or %high, %low : ui64
  %is_inside = kir.lt %count, %width : i1
  %shifted = kir.shl %long, %count : ui64
  %guarded = kir.select %is_inside, %shifted, %zero : ui64
  %stored = kir.bitcast %guarded : i64
  kir.store %out[%third], %stored
}
