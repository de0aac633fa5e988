// RUN: mpiopt-translate --mlir-to-cpp --file-id=shown %s | FileCheck %s

// CHECK:      #include <cstdint>
// CHECK-NEXT: static const float table[2] = {5.000000000e-01f, -INFINITY};
// CHECK-NEXT: int64_t lowest = INT64_MIN;
emitc.include <"cstdint">
emitc.global static const @table : !emitc.array<2xf32> = dense<[0.5, 0xFF800000]>
emitc.global @lowest : i64 = -9223372036854775808

// CHECK-NEXT: struct Point {
// CHECK-NEXT:   double x;
// CHECK-NEXT: };
emitc.class struct @Point {
  emitc.field @x : f64
}

// CHECK-NOT:  hidden
// CHECK:      shown();
emitc.file "hidden" { emitc.verbatim "hidden();" }
emitc.file "shown" { emitc.verbatim "shown();" }

// A variable does not hide a function that has its name.
// CHECK:      uint16_t v2(uint16_t v1, Log* v3) {
// CHECK-NEXT:   for (uint16_t i4 = 0; i4 < v1; i4 += 2) {
// CHECK-NEXT:     v3->put<float>(i4);
// CHECK-NEXT:   }
// CHECK-NEXT:   return (uint16_t) ((uint32_t) v1 * v1) / v1;
emitc.func @v2(%n: ui16, %log: !emitc.ptr<!emitc.opaque<"Log">>) -> ui16 {
  %zero = literal "0" : ui16
  %two = literal "2" : ui16
  for %i = %zero to %n step %two : ui16 {
    member_call_opaque %log "put"(%i) {template_args = [f32]} : !emitc.ptr<!emitc.opaque<"Log">>, (ui16) -> ()
  }
  %0 = expression %n : (ui16) -> ui16 {
    %square = mul %n, %n : (ui16, ui16) -> ui16
    %ratio = div %square, %n : (ui16, ui16) -> ui16
    yield %ratio : ui16
  }
  return %0 : ui16
}
