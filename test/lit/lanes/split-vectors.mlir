// RUN: ruda-opt %s -p split-vectors,simplify | filecheck %s

// A run of consecutive elements, under a mask for each lane, goes round a loop.
// CHECK-LABEL: @carried
// CHECK:      %[[NEXT:.*]] = kir.add %i, %{{.*}} : i32
// CHECK:      %[[B:.*]] = kir.load %x[%[[NEXT]]] if %p : f32
// CHECK-NEXT: %[[R:.*]], %[[S:.*]] = kir.while (%[[U:.*]] = %{{.*}}, %[[V:.*]] = %[[B]]) {
// CHECK-NEXT:   %go = kir.lt %[[V]], %[[U]]
// CHECK-NEXT:   kir.condition %go (%[[U]], %[[V]])
// CHECK-NEXT:   %[[SUM:.*]] = kir.add %[[U]], %[[V]] : f32
// CHECK-NEXT:   %[[TWICE:.*]] = kir.add %[[V]], %[[V]] : f32
// CHECK-NEXT:   kir.yield (%[[SUM]], %[[TWICE]])
// CHECK:      kir.store %x[%i], %[[R]]{{$}}
// CHECK-NEXT: kir.store %x[%[[NEXT]]], %[[S]]{{$}}
kir.kernel @carried(%x: !kir.buffer<?xf32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %j = kir.index block 0 : i32
  %p = kir.lt %i, %j : i1
  %yes = kir.const true : i1
  %mask = kir.pack %yes, %p : vector<2xi1>
  %first = kir.load %x[%i] if %mask align 8 : vector<2xf32>
  %last = kir.while (%v = %first) {
    %a = kir.pick %v [0] : f32
    %b = kir.pick %v [1] : f32
    %go = kir.lt %b, %a : i1
    kir.condition %go (%v)
    %both = kir.pack %b : vector<2xf32>
    %next = kir.add %v, %both : vector<2xf32>
    kir.yield (%next)
  }
  kir.store %x[%i], %last align 8
}

// CHECK-LABEL: @bits
// CHECK-NOT:  vector
// CHECK:      kir.shl %{{.*}} : ui32
// CHECK-NEXT: %[[WORD:.*]] = kir.or
// CHECK-NEXT: kir.store %words[%i], %[[WORD]]
kir.kernel @bits(%halves: !kir.buffer<?xf16>, %words: !kir.buffer<?xui32>) blocks(1) threads(32, 1, 1) {
  %i = kir.index thread 0 : i32
  %pair = kir.load %halves[%i] : vector<2xf16>
  %word = kir.repack %pair : vector<1xui32>
  kir.store %words[%i], %word
}
