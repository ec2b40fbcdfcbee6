; ModuleID = '<string>'
source_filename = "kernels.510a1ab7fd756733-cgu.0"
target datalayout = "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"
target triple = "wasm32-unknown-unknown"

@alloc_bbe2fe4a5cf65af4591ce698b2cc98b4 = internal unnamed_addr constant [16 x i8] c"\C0\0D is not there\00", align 1
@alloc_c309e2af310077b99c7442d63fc6d1fa = internal unnamed_addr constant [1 x i8] zeroinitializer, align 1
@alloc_713b6e58b8347c49b62e3d0f08673a1f = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\1C\00\00\00\05\00\00\00" }>, align 4
@alloc_d8beb744822cd8c990f65b1601a41958 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\19\00\00\00\18\00\00\00" }>, align 4
@alloc_4f627adb13168407726a974d1ef4e85b = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\22\00\00\00\0F\00\00\00" }>, align 4
@alloc_b78c6e286b85a4a873a3032a654f81d5 = internal unnamed_addr constant [35 x i8] c"assertion failed: x.get(i) % 2 == 0", align 1
@alloc_6fd879c08ecba92fc8b6bca7afbdabaf = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\22\00\00\00\05\00\00\00" }>, align 4
@alloc_d2f184821e54853a9e77d5fc0f6b0fb4 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\0D\00\00\00\10\00\00\00" }>, align 4
@alloc_408b38e20fd6f7747cb970e634cb02c3 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\0D\00\00\00\07\00\00\00" }>, align 4
@alloc_764789306126f429b1653c7cffae7d58 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\11\00\00\00\07\00\00\00" }>, align 4
@alloc_875b0427a9190b9a00e6ad74c0c79494 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\07\00\00\00\11\00\00\00" }>, align 4
@alloc_1ab05b676073a8a89d5122fb485c6e03 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\07\00\00\00\1E\00\00\00" }>, align 4
@alloc_cb90526fe5b8d62172d6964e69ed93c0 = internal unnamed_addr constant <{ ptr, [12 x i8] }> <{ ptr @alloc_c309e2af310077b99c7442d63fc6d1fa, [12 x i8] c",\00\00\00\07\00\00\00\09\00\00\00" }>, align 4
@ruda.nothing = internal constant i8 0

; Function Attrs: convergent nounwind
define dso_local void @"ruda.kernel kernels::find(x,out)"() unnamed_addr #0 !dbg !7 {
start:
  call void @ruda.declare(i32 0, i32 1, i32 7, i32 0) #5, !dbg !13
  %_5.i = call ptr @ruda.pointer(i32 0) #5, !dbg !20
  %_6.i = call i32 @ruda.length(i32 0) #5, !dbg !21
  call void @ruda.declare(i32 1, i32 2, i32 7, i32 0) #5, !dbg !22
  %_5.i3 = call i32 @ruda.length(i32 1) #5, !dbg !26
  %_1.i = call i32 @ruda.absolute() #5, !dbg !27
  %_6.i.i = getelementptr inbounds nuw i32, ptr %_5.i, i32 %_6.i, !dbg !34
  br label %bb6.i, !dbg !55

bb6.i:                                            ; preds = %bb9.i, %start
  %iter.i.sroa.0.0 = phi ptr [ %_5.i, %start ], [ %spec.select, %bb9.i ], !dbg !57
  %iter.i.sroa.7.0 = phi i32 [ 0, %start ], [ %iter.i.sroa.7.1, %bb9.i ], !dbg !57
  %_6.i4.not = icmp eq ptr %iter.i.sroa.0.0, %_6.i.i, !dbg !58
  br i1 %_6.i4.not, label %bb10.i, label %bb9.i, !dbg !77

bb9.i:                                            ; preds = %bb6.i
  %iter.i.sroa.7.1 = add i32 %iter.i.sroa.7.0, 1, !dbg !78
  %spec.select = getelementptr inbounds nuw i8, ptr %iter.i.sroa.0.0, i32 4, !dbg !84
  %_17.i = load i32, ptr %iter.i.sroa.0.0, align 4, !dbg !85
  %_15.i = icmp eq i32 %_17.i, %_1.i, !dbg !85
  br i1 %_15.i, label %_ZN7kernels4find17h024e3f5ed2c49b08E.exit, label %bb6.i, !dbg !85

bb10.i:                                           ; preds = %bb6.i
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking9panic_fmt(ptr nonnull @alloc_bbe2fe4a5cf65af4591ce698b2cc98b4, ptr nonnull @ruda.nothing, ptr nonnull align 4 @alloc_713b6e58b8347c49b62e3d0f08673a1f) #6, !dbg !87
  unreachable, !dbg !87

_ZN7kernels4find17h024e3f5ed2c49b08E.exit:        ; preds = %bb9.i
  %_6.i6 = icmp ult i32 %_1.i, %_5.i3, !dbg !88
  br i1 %_6.i6, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit, label %panic.i, !dbg !88

panic.i:                                          ; preds = %_ZN7kernels4find17h024e3f5ed2c49b08E.exit
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32 %_1.i, i32 %_5.i3, ptr nonnull align 4 @alloc_d8beb744822cd8c990f65b1601a41958) #6, !dbg !88
  unreachable, !dbg !88

_ZN4ruda6memory5check17h43241eda969a03f9E.exit:   ; preds = %_ZN7kernels4find17h024e3f5ed2c49b08E.exit
  %_4.i = call ptr @ruda.pointer(i32 1) #5, !dbg !97
  %_0.i.i.i = getelementptr inbounds nuw i32, ptr %_4.i, i32 %_1.i, !dbg !98
  store volatile i32 %iter.i.sroa.7.0, ptr %_0.i.i.i, align 4, !dbg !101
  ret void, !dbg !107
}

; Function Attrs: convergent nounwind
define dso_local void @"ruda.kernel kernels::halve(x)"() unnamed_addr #0 !dbg !108 {
start:
  call void @ruda.declare(i32 0, i32 2, i32 7, i32 0) #5, !dbg !109
  %_4.i1 = call ptr @ruda.pointer(i32 0) #5, !dbg !111
  %_5.i2 = call i32 @ruda.length(i32 0) #5, !dbg !112
  %_1.i = call i32 @ruda.absolute() #5, !dbg !113
  %_6.i9 = icmp ult i32 %_1.i, %_5.i2, !dbg !117
  br i1 %_6.i9, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit11, label %panic.i10, !dbg !117

panic.i10:                                        ; preds = %start
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32 %_1.i, i32 %_5.i2, ptr nonnull align 4 @alloc_4f627adb13168407726a974d1ef4e85b) #6, !dbg !117
  unreachable, !dbg !117

_ZN4ruda6memory5check17h43241eda969a03f9E.exit11: ; preds = %start
  %_0.i1.i3.i = getelementptr inbounds nuw i32, ptr %_4.i1, i32 %_1.i, !dbg !122
  %0 = load volatile i32, ptr %_0.i1.i3.i, align 4, !dbg !124
  %_6.i = and i32 %0, 1, !dbg !129
  %_5.i = icmp eq i32 %_6.i, 0, !dbg !129
  br i1 %_5.i, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit, label %bb6.i, !dbg !129

bb6.i:                                            ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit11
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking5panic(ptr nonnull @alloc_b78c6e286b85a4a873a3032a654f81d5, i32 35, ptr nonnull align 4 @alloc_6fd879c08ecba92fc8b6bca7afbdabaf) #6, !dbg !130
  unreachable, !dbg !130

_ZN4ruda6memory5check17h43241eda969a03f9E.exit:   ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit11
  %_0.i1.i.i = getelementptr inbounds nuw i32, ptr %_4.i1, i32 %_1.i, !dbg !131
  %1 = load volatile i32, ptr %_0.i1.i.i, align 4, !dbg !134
  %_13.i14 = lshr i32 %1, 1, !dbg !137
  %_0.i.i.i = getelementptr inbounds nuw i32, ptr %_4.i1, i32 %_1.i, !dbg !138
  store volatile i32 %_13.i14, ptr %_0.i.i.i, align 4, !dbg !141
  ret void, !dbg !144
}

; Function Attrs: convergent nounwind
define dso_local void @"ruda.kernel kernels::reverse(wait,x,s)"() unnamed_addr #0 !dbg !145 {
start:
  call void @ruda.declare(i32 0, i32 0, i32 0, i32 0) #5, !dbg !146
  %_0.i = call zeroext i1 @ruda.number.bool(i32 0) #5, !dbg !150
  call void @ruda.declare(i32 1, i32 2, i32 7, i32 0) #5, !dbg !151
  %_4.i1 = call ptr @ruda.pointer(i32 1) #5, !dbg !153
  %_5.i2 = call i32 @ruda.length(i32 1) #5, !dbg !154
  call void @ruda.declare(i32 2, i32 4, i32 7, i32 64) #5, !dbg !155
  %_4.i = call ptr @ruda.pointer(i32 2) #5, !dbg !159
  %_2.i = call i32 @ruda.place(i32 0, i32 0) #5, !dbg !160
  %_6.i10 = icmp ult i32 %_2.i, %_5.i2, !dbg !167
  br i1 %_6.i10, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit12, label %panic.i11, !dbg !167

panic.i11:                                        ; preds = %start
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32 %_2.i, i32 %_5.i2, ptr nonnull align 4 @alloc_d2f184821e54853a9e77d5fc0f6b0fb4) #6, !dbg !167
  unreachable, !dbg !167

_ZN4ruda6memory5check17h43241eda969a03f9E.exit12: ; preds = %start
  %_0.i1.i2.i = getelementptr inbounds nuw i32, ptr %_4.i1, i32 %_2.i, !dbg !171
  %0 = load volatile i32, ptr %_0.i1.i2.i, align 4, !dbg !173
  %_6.i6 = icmp ult i32 %_2.i, 64, !dbg !176
  br i1 %_6.i6, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit8, label %panic.i7, !dbg !176

panic.i7:                                         ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit12
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32 %_2.i, i32 64, ptr nonnull align 4 @alloc_408b38e20fd6f7747cb970e634cb02c3) #6, !dbg !176
  unreachable, !dbg !176

_ZN4ruda6memory5check17h43241eda969a03f9E.exit8:  ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit12
  %_0.i.i.i = getelementptr inbounds nuw i32, ptr %_4.i, i32 %_2.i, !dbg !181
  store volatile i32 %0, ptr %_0.i.i.i, align 4, !dbg !183
  br i1 %_0.i, label %bb4.i, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit5, !dbg !186

bb4.i:                                            ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit8
  call void @ruda.barrier() #5, !dbg !187
  br label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit5, !dbg !190

_ZN4ruda6memory5check17h43241eda969a03f9E.exit5:  ; preds = %bb4.i, %_ZN4ruda6memory5check17h43241eda969a03f9E.exit8
  %_15.i = sub nuw nsw i32 63, %_2.i, !dbg !191
  %_0.i1.i.i = getelementptr inbounds nuw i32, ptr %_4.i, i32 %_15.i, !dbg !192
  %1 = load volatile i32, ptr %_0.i1.i.i, align 4, !dbg !196
  %_6.i = icmp ult i32 %_2.i, %_5.i2, !dbg !199
  br i1 %_6.i, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit, label %panic.i, !dbg !199

panic.i:                                          ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit5
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32 %_2.i, i32 %_5.i2, ptr nonnull align 4 @alloc_764789306126f429b1653c7cffae7d58) #6, !dbg !199
  unreachable, !dbg !199

_ZN4ruda6memory5check17h43241eda969a03f9E.exit:   ; preds = %_ZN4ruda6memory5check17h43241eda969a03f9E.exit5
  %_0.i.i4.i = getelementptr inbounds nuw i32, ptr %_4.i1, i32 %_2.i, !dbg !202
  store volatile i32 %1, ptr %_0.i.i4.i, align 4, !dbg !204
  ret void, !dbg !207
}

; Function Attrs: convergent nounwind
define dso_local void @"ruda.kernel kernels::row_sums(x,width,out)"() unnamed_addr #0 !dbg !208 {
start:
  call void @ruda.declare(i32 0, i32 1, i32 9, i32 0) #5, !dbg !209
  %_6.i = call i32 @ruda.length(i32 0) #5, !dbg !212
  call void @ruda.declare(i32 1, i32 0, i32 7, i32 0) #5, !dbg !213
  %_0.i4 = call i32 @ruda.number.usize(i32 1) #5, !dbg !217
  call void @ruda.declare(i32 2, i32 2, i32 9, i32 0) #5, !dbg !218
  %_5.i2 = call i32 @ruda.length(i32 2) #5, !dbg !221
  %_1.i = call i32 @ruda.absolute() #5, !dbg !222
  %_14.i = mul i32 %_1.i, %_0.i4, !dbg !226
  %_3.i.i = icmp ugt i32 %_14.i, %_6.i, !dbg !228
  br i1 %_3.i.i, label %bb1.i.i, label %"_ZN110_$LT$core..ops..range..RangeFrom$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17hc23037375ce2366fE.exit.i", !dbg !228

bb1.i.i:                                          ; preds = %start
  call void @_RNvNtNtCs3O6bguQwcd4_4core5slice5index16slice_index_fail(i32 %_14.i, i32 %_6.i, i32 %_6.i, ptr nonnull align 4 @alloc_875b0427a9190b9a00e6ad74c0c79494) #6, !dbg !237
  unreachable, !dbg !237

"_ZN110_$LT$core..ops..range..RangeFrom$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17hc23037375ce2366fE.exit.i": ; preds = %start
  %_5.i = call ptr @ruda.pointer(i32 0) #5, !dbg !238
  %new_len.i.i = sub nuw i32 %_6.i, %_14.i, !dbg !239
  %_11.i.i = getelementptr inbounds nuw float, ptr %_5.i, i32 %_14.i, !dbg !240
  %_7.i.i.i.i.not = icmp ugt i32 %_0.i4, %new_len.i.i, !dbg !245
  br i1 %_7.i.i.i.i.not, label %bb2.i.i.i.i, label %_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit, !dbg !245

bb2.i.i.i.i:                                      ; preds = %"_ZN110_$LT$core..ops..range..RangeFrom$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17hc23037375ce2366fE.exit.i"
  call void @_RNvNtNtCs3O6bguQwcd4_4core5slice5index16slice_index_fail(i32 0, i32 %_0.i4, i32 %new_len.i.i, ptr nonnull align 4 @alloc_1ab05b676073a8a89d5122fb485c6e03) #6, !dbg !254
  unreachable, !dbg !254

_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit:    ; preds = %"_ZN110_$LT$core..ops..range..RangeFrom$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17hc23037375ce2366fE.exit.i"
  %0 = icmp eq i32 %_0.i4, 0, !dbg !255
  br i1 %0, label %"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17hd23f8b9586e89f3eE.exit", label %bb8.i, !dbg !273

bb8.i:                                            ; preds = %bb8.i, %_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit
  %i.sroa.0.0.i = phi i32 [ 0, %_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit ], [ %_24.i, %bb8.i ], !dbg !274
  %init.sroa.0.0.i = phi float [ -0.000000e+00, %_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit ], [ %_0.i.i, %bb8.i ]
  %_40.i = getelementptr inbounds nuw float, ptr %_11.i.i, i32 %i.sroa.0.0.i, !dbg !276
  %_4.i.i = load float, ptr %_40.i, align 4, !dbg !282
  %_0.i.i = fadd float %init.sroa.0.0.i, %_4.i.i, !dbg !292
  %_24.i = add nuw i32 %i.sroa.0.0.i, 1, !dbg !297
  %_25.i = icmp eq i32 %_24.i, %_0.i4, !dbg !303
  br i1 %_25.i, label %"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17hd23f8b9586e89f3eE.exit", label %bb8.i, !dbg !303

"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17hd23f8b9586e89f3eE.exit": ; preds = %bb8.i, %_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit
  %_0.sroa.0.0.i = phi float [ -0.000000e+00, %_ZN7kernels8row_sums17h72b21ef49f1db9d9E.exit ], [ %_0.i.i, %bb8.i ], !dbg !304
  %_6.i3 = icmp ult i32 %_1.i, %_5.i2, !dbg !305
  br i1 %_6.i3, label %_ZN4ruda6memory5check17h43241eda969a03f9E.exit, label %panic.i, !dbg !305

panic.i:                                          ; preds = %"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17hd23f8b9586e89f3eE.exit"
  call void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32 %_1.i, i32 %_5.i2, ptr nonnull align 4 @alloc_cb90526fe5b8d62172d6964e69ed93c0) #6, !dbg !305
  unreachable, !dbg !305

_ZN4ruda6memory5check17h43241eda969a03f9E.exit:   ; preds = %"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17hd23f8b9586e89f3eE.exit"
  %_4.i = call ptr @ruda.pointer(i32 2) #5, !dbg !309
  %_0.i.i.i = getelementptr inbounds nuw float, ptr %_4.i, i32 %_1.i, !dbg !310
  store volatile float %_0.sroa.0.0.i, ptr %_0.i.i.i, align 4, !dbg !313
  ret void, !dbg !318
}

; Function Attrs: noinline nomerge noreturn nounwind
declare dso_local void @_RNvNtNtCs3O6bguQwcd4_4core5slice5index16slice_index_fail(i32, i32, i32, ptr align 4) unnamed_addr #1

; Function Attrs: convergent nomerge nounwind
declare dso_local void @ruda.declare(i32, i32, i32, i32) unnamed_addr #2

; Function Attrs: nounwind willreturn memory(none)
declare dso_local nonnull ptr @ruda.pointer(i32) unnamed_addr #3

; Function Attrs: nounwind willreturn memory(none)
declare dso_local i32 @ruda.length(i32) unnamed_addr #3

; Function Attrs: noinline nomerge noreturn nounwind
declare dso_local void @_RNvNtCs3O6bguQwcd4_4core9panicking9panic_fmt(ptr, ptr, ptr align 4) unnamed_addr #1

; Function Attrs: noinline nomerge noreturn nounwind
declare dso_local void @_RNvNtCs3O6bguQwcd4_4core9panicking5panic(ptr, i32, ptr align 4) unnamed_addr #1

; Function Attrs: minsize noinline nomerge noreturn nounwind optsize
declare dso_local void @_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check(i32, i32, ptr align 4) unnamed_addr #4

; Function Attrs: nounwind willreturn memory(none)
declare dso_local i32 @ruda.place(i32, i32) unnamed_addr #3

; Function Attrs: nounwind willreturn memory(none)
declare dso_local i32 @ruda.absolute() unnamed_addr #3

; Function Attrs: convergent nomerge nounwind
declare dso_local void @ruda.barrier() unnamed_addr #2

; Function Attrs: nounwind willreturn memory(none)
declare dso_local zeroext i1 @ruda.number.bool(i32) unnamed_addr #3

; Function Attrs: nounwind willreturn memory(none)
declare dso_local i32 @ruda.number.usize(i32) unnamed_addr #3

attributes #0 = { convergent nounwind }
attributes #1 = { noinline nomerge noreturn nounwind }
attributes #2 = { convergent nomerge nounwind }
attributes #3 = { nounwind willreturn memory(none) }
attributes #4 = { minsize noinline nomerge noreturn nounwind optsize }
attributes #5 = { nounwind }
attributes #6 = { noreturn nounwind }

!llvm.ident = !{!0}
!llvm.dbg.cu = !{!1, !3}
!llvm.module.flags = !{!5, !6}

!0 = !{!"rustc version 1.96.0 (ac68faa20 2026-05-25)"}
!1 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2, producer: "clang LLVM (rustc version 1.96.0 (ac68faa20 2026-05-25))", isOptimized: false, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!2 = !DIFile(filename: "kernels.rs/@/kernels.510a1ab7fd756733-cgu.0", directory: "")
!3 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !4, producer: "clang LLVM (rustc version 1.96.0 (ac68faa20 2026-05-25))", isOptimized: false, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!4 = !DIFile(filename: "src/lib.rs/@/ruda.8e0afd50aac7f0a6-cgu.0", directory: "")
!5 = !{i32 7, !"Dwarf Version", i32 4}
!6 = !{i32 2, !"Debug Info Version", i32 3}
!7 = distinct !DISubprogram(name: "__ruda_entry", linkageName: "ruda.kernel kernels::find(x,out)", scope: !9, file: !8, line: 20, type: !11, scopeLine: 20, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!8 = !DIFile(filename: "kernels.rs", directory: "", checksumkind: CSK_MD5, checksum: "a7e524226f37f5289068f3663a5ba619")
!9 = !DINamespace(name: "_", scope: !10)
!10 = !DINamespace(name: "kernels", scope: null)
!11 = !DISubroutineType(types: !12)
!12 = !{}
!13 = !DILocation(line: 69, column: 13, scope: !14, inlinedAt: !19)
!14 = distinct !DISubprogram(name: "fetch<u32>", linkageName: "_ZN63_$LT$$RF$$u5b$T$u5d$$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17h4dfe67844599fe49E", scope: !16, file: !15, line: 67, type: !11, scopeLine: 67, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!15 = !DIFile(filename: "src/parameters.rs", directory: "", checksumkind: CSK_MD5, checksum: "5d540e7b5037d515ef988d1a772d2176")
!16 = !DINamespace(name: "{impl#1}", scope: !17)
!17 = !DINamespace(name: "parameters", scope: !18)
!18 = !DINamespace(name: "ruda", scope: null)
!19 = distinct !DILocation(line: 20, column: 1, scope: !7)
!20 = !DILocation(line: 70, column: 41, scope: !14, inlinedAt: !19)
!21 = !DILocation(line: 70, column: 64, scope: !14, inlinedAt: !19)
!22 = !DILocation(line: 78, column: 13, scope: !23, inlinedAt: !25)
!23 = distinct !DISubprogram(name: "fetch<u32>", linkageName: "_ZN84_$LT$ruda..memory..DisjointSlice$LT$T$GT$$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17h0140b4b012fae3d5E", scope: !24, file: !15, line: 76, type: !11, scopeLine: 76, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!24 = !DINamespace(name: "{impl#2}", scope: !17)
!25 = distinct !DILocation(line: 20, column: 1, scope: !7)
!26 = !DILocation(line: 79, column: 57, scope: !23, inlinedAt: !25)
!27 = !DILocation(line: 72, column: 17, scope: !28, inlinedAt: !31)
!28 = distinct !DISubprogram(name: "thread_index", linkageName: "_ZN4ruda7threads12thread_index17h027edacbcb4a8c6aE", scope: !30, file: !29, line: 71, type: !11, scopeLine: 71, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !3, templateParams: !12)
!29 = !DIFile(filename: "src/threads.rs", directory: "", checksumkind: CSK_MD5, checksum: "7cc63445ab8ec0d2944f33ef66d05198")
!30 = !DINamespace(name: "threads", scope: !18)
!31 = distinct !DILocation(line: 22, column: 13, scope: !32, inlinedAt: !33)
!32 = distinct !DISubprogram(name: "find", linkageName: "_ZN7kernels4find17h024e3f5ed2c49b08E", scope: !10, file: !8, line: 21, type: !11, scopeLine: 21, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!33 = distinct !DILocation(line: 20, column: 1, scope: !7)
!34 = !DILocation(line: 961, column: 18, scope: !35, inlinedAt: !41)
!35 = distinct !DISubprogram(name: "add<u32>", linkageName: "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$3add17hc4a65ceea22e91e1E", scope: !37, file: !36, line: 927, type: !11, scopeLine: 927, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!36 = !DIFile(filename: "library/core/src/ptr/mut_ptr.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "7c03c8e0ae695174f7f10881dc49d2cb")
!37 = !DINamespace(name: "{impl#0}", scope: !38)
!38 = !DINamespace(name: "mut_ptr", scope: !39)
!39 = !DINamespace(name: "ptr", scope: !40)
!40 = !DINamespace(name: "core", scope: null)
!41 = distinct !DILocation(line: 102, column: 78, scope: !42, inlinedAt: !49)
!42 = distinct !DILexicalBlock(scope: !44, file: !43, line: 98, column: 9)
!43 = !DIFile(filename: "library/core/src/slice/iter.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "f33ab2e22fe09095bf73c41c52bd166c")
!44 = distinct !DILexicalBlock(scope: !45, file: !43, line: 97, column: 9)
!45 = distinct !DISubprogram(name: "new<u32>", linkageName: "_ZN4core5slice4iter13Iter$LT$T$GT$3new17hb9b9ca1b761ef127E", scope: !46, file: !43, line: 96, type: !11, scopeLine: 96, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!46 = !DINamespace(name: "Iter", scope: !47)
!47 = !DINamespace(name: "iter", scope: !48)
!48 = !DINamespace(name: "slice", scope: !40)
!49 = distinct !DILocation(line: 1041, column: 9, scope: !50, inlinedAt: !53)
!50 = distinct !DISubprogram(name: "iter<u32>", linkageName: "_ZN4core5slice29_$LT$impl$u20$$u5b$T$u5d$$GT$4iter17hf2883433d1f302d1E", scope: !52, file: !51, line: 1040, type: !11, scopeLine: 1040, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!51 = !DIFile(filename: "library/core/src/slice/mod.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "1f64a141f11e4e3a7a0a9e34684244e5")
!52 = !DINamespace(name: "{impl#0}", scope: !48)
!53 = distinct !DILocation(line: 23, column: 21, scope: !54, inlinedAt: !33)
!54 = distinct !DILexicalBlock(scope: !32, file: !8, line: 22, column: 5)
!55 = !DILocation(line: 23, column: 5, scope: !56, inlinedAt: !33)
!56 = distinct !DILexicalBlock(scope: !54, file: !8, line: 23, column: 5)
!57 = !DILocation(line: 23, column: 19, scope: !54, inlinedAt: !33)
!58 = !DILocation(line: 1717, column: 9, scope: !59, inlinedAt: !63)
!59 = distinct !DISubprogram(name: "eq<u32>", linkageName: "_ZN78_$LT$core..ptr..non_null..NonNull$LT$T$GT$$u20$as$u20$core..cmp..PartialEq$GT$2eq17h071a929d2bc4581bE", scope: !61, file: !60, line: 1716, type: !11, scopeLine: 1716, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!60 = !DIFile(filename: "library/core/src/ptr/non_null.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "84a86787d0c87de0d69993189aea0a0d")
!61 = !DINamespace(name: "{impl#15}", scope: !62)
!62 = !DINamespace(name: "non_null", scope: !39)
!63 = distinct !DILocation(line: 180, column: 28, scope: !64, inlinedAt: !69)
!64 = distinct !DILexicalBlock(scope: !66, file: !65, line: 162, column: 17)
!65 = !DIFile(filename: "library/core/src/slice/iter/macros.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "87d1f0c2746f51593d75ddf4c9271f14")
!66 = distinct !DILexicalBlock(scope: !67, file: !65, line: 161, column: 17)
!67 = distinct !DISubprogram(name: "next<u32>", linkageName: "_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next17hac637719cb30ab31E", scope: !68, file: !65, line: 157, type: !11, scopeLine: 157, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!68 = !DINamespace(name: "{impl#171}", scope: !47)
!69 = distinct !DILocation(line: 80, column: 27, scope: !70, inlinedAt: !76)
!70 = distinct !DISubprogram(name: "next<core::slice::iter::Iter<u32>>", linkageName: "_ZN110_$LT$core..iter..adapters..enumerate..Enumerate$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next17h31d963c6c6c3dc05E", scope: !72, file: !71, line: 79, type: !11, scopeLine: 79, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!71 = !DIFile(filename: "library/core/src/iter/adapters/enumerate.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "593117651994d9f54658d086cd09bf97")
!72 = !DINamespace(name: "{impl#1}", scope: !73)
!73 = !DINamespace(name: "enumerate", scope: !74)
!74 = !DINamespace(name: "adapters", scope: !75)
!75 = !DINamespace(name: "iter", scope: !40)
!76 = distinct !DILocation(line: 23, column: 19, scope: !56, inlinedAt: !33)
!77 = !DILocation(line: 23, column: 19, scope: !56, inlinedAt: !33)
!78 = !DILocation(line: 2778, column: 9, scope: !79, inlinedAt: !83)
!79 = distinct !DISubprogram(name: "branch<&u32>", linkageName: "_ZN75_$LT$core..option..Option$LT$T$GT$$u20$as$u20$core..ops..try_trait..Try$GT$6branch17h0a2fb1e935f4e10bE", scope: !81, file: !80, line: 2777, type: !11, scopeLine: 2777, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!80 = !DIFile(filename: "library/core/src/option.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "fddbcef1524c4b01c55888c6c3823b51")
!81 = !DINamespace(name: "{impl#47}", scope: !82)
!82 = !DINamespace(name: "option", scope: !40)
!83 = distinct !DILocation(line: 80, column: 17, scope: !70, inlinedAt: !76)
!84 = !DILocation(line: 180, column: 28, scope: !64, inlinedAt: !69)
!85 = !DILocation(line: 24, column: 12, scope: !86, inlinedAt: !33)
!86 = distinct !DILexicalBlock(scope: !56, file: !8, line: 23, column: 5)
!87 = !DILocation(line: 28, column: 5, scope: !54, inlinedAt: !33)
!88 = !DILocation(line: 47, column: 5, scope: !89, inlinedAt: !93)
!89 = distinct !DILexicalBlock(scope: !91, file: !90, line: 46, column: 5)
!90 = !DIFile(filename: "src/memory.rs", directory: "", checksumkind: CSK_MD5, checksum: "6cc63e41805ab93df4d1a956615cde0d")
!91 = distinct !DISubprogram(name: "check", linkageName: "_ZN4ruda6memory5check17h43241eda969a03f9E", scope: !92, file: !90, line: 44, type: !11, scopeLine: 44, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !3, templateParams: !12)
!92 = !DINamespace(name: "memory", scope: !18)
!93 = distinct !DILocation(line: 98, column: 9, scope: !94, inlinedAt: !96)
!94 = distinct !DISubprogram(name: "set<u32>", linkageName: "_ZN4ruda6memory22DisjointSlice$LT$T$GT$3set17h9815c64f2290c395E", scope: !95, file: !90, line: 97, type: !11, scopeLine: 97, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!95 = !DINamespace(name: "DisjointSlice", scope: !92)
!96 = distinct !DILocation(line: 25, column: 24, scope: !86, inlinedAt: !33)
!97 = !DILocation(line: 79, column: 34, scope: !23, inlinedAt: !25)
!98 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !100)
!99 = distinct !DISubprogram(name: "add<u32>", linkageName: "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$3add17hc4a65ceea22e91e1E", scope: !37, file: !36, line: 927, type: !11, scopeLine: 927, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!100 = distinct !DILocation(line: 100, column: 29, scope: !94, inlinedAt: !96)
!101 = !DILocation(line: 2182, column: 9, scope: !102, inlinedAt: !104)
!102 = distinct !DISubprogram(name: "write_volatile<u32>", linkageName: "_ZN4core3ptr14write_volatile17hb6f3046c7b0776fbE", scope: !39, file: !103, line: 2171, type: !11, scopeLine: 2171, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!103 = !DIFile(filename: "library/core/src/ptr/mod.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "eb6a3a518a97dbfc5c0bf0af7d66dd73")
!104 = distinct !DILocation(line: 1458, column: 18, scope: !105, inlinedAt: !106)
!105 = distinct !DISubprogram(name: "write_volatile<u32>", linkageName: "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$14write_volatile17h41aa1e74fa2894a3E", scope: !37, file: !36, line: 1453, type: !11, scopeLine: 1453, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!106 = distinct !DILocation(line: 100, column: 40, scope: !94, inlinedAt: !96)
!107 = !DILocation(line: 20, column: 8, scope: !7)
!108 = distinct !DISubprogram(name: "__ruda_entry", linkageName: "ruda.kernel kernels::halve(x)", scope: !9, file: !8, line: 31, type: !11, scopeLine: 31, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!109 = !DILocation(line: 78, column: 13, scope: !23, inlinedAt: !110)
!110 = distinct !DILocation(line: 31, column: 1, scope: !108)
!111 = !DILocation(line: 79, column: 34, scope: !23, inlinedAt: !110)
!112 = !DILocation(line: 79, column: 57, scope: !23, inlinedAt: !110)
!113 = !DILocation(line: 72, column: 17, scope: !28, inlinedAt: !114)
!114 = distinct !DILocation(line: 33, column: 13, scope: !115, inlinedAt: !116)
!115 = distinct !DISubprogram(name: "halve", linkageName: "_ZN7kernels5halve17hbb207d175eedae2eE", scope: !10, file: !8, line: 32, type: !11, scopeLine: 32, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!116 = distinct !DILocation(line: 31, column: 1, scope: !108)
!117 = !DILocation(line: 47, column: 5, scope: !89, inlinedAt: !118)
!118 = distinct !DILocation(line: 90, column: 9, scope: !119, inlinedAt: !120)
!119 = distinct !DISubprogram(name: "get<u32>", linkageName: "_ZN4ruda6memory22DisjointSlice$LT$T$GT$3get17h9907f3e3f808b3e0E", scope: !95, file: !90, line: 89, type: !11, scopeLine: 89, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!120 = distinct !DILocation(line: 34, column: 15, scope: !121, inlinedAt: !116)
!121 = distinct !DILexicalBlock(scope: !115, file: !8, line: 33, column: 5)
!122 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !123)
!123 = distinct !DILocation(line: 92, column: 29, scope: !119, inlinedAt: !120)
!124 = !DILocation(line: 2095, column: 9, scope: !125, inlinedAt: !126)
!125 = distinct !DISubprogram(name: "read_volatile<u32>", linkageName: "_ZN4core3ptr13read_volatile17hf93cac1f26e17e32E", scope: !39, file: !103, line: 2084, type: !11, scopeLine: 2084, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!126 = distinct !DILocation(line: 1284, column: 18, scope: !127, inlinedAt: !128)
!127 = distinct !DISubprogram(name: "read_volatile<u32>", linkageName: "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$13read_volatile17hd3e6a17b502ebc33E", scope: !37, file: !36, line: 1279, type: !11, scopeLine: 1279, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!128 = distinct !DILocation(line: 92, column: 40, scope: !119, inlinedAt: !120)
!129 = !DILocation(line: 34, column: 13, scope: !121, inlinedAt: !116)
!130 = !DILocation(line: 34, column: 5, scope: !121, inlinedAt: !116)
!131 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !132)
!132 = distinct !DILocation(line: 92, column: 29, scope: !119, inlinedAt: !133)
!133 = distinct !DILocation(line: 35, column: 16, scope: !121, inlinedAt: !116)
!134 = !DILocation(line: 2095, column: 9, scope: !125, inlinedAt: !135)
!135 = distinct !DILocation(line: 1284, column: 18, scope: !127, inlinedAt: !136)
!136 = distinct !DILocation(line: 92, column: 40, scope: !119, inlinedAt: !133)
!137 = !DILocation(line: 35, column: 14, scope: !121, inlinedAt: !116)
!138 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !139)
!139 = distinct !DILocation(line: 100, column: 29, scope: !94, inlinedAt: !140)
!140 = distinct !DILocation(line: 35, column: 7, scope: !121, inlinedAt: !116)
!141 = !DILocation(line: 2182, column: 9, scope: !102, inlinedAt: !142)
!142 = distinct !DILocation(line: 1458, column: 18, scope: !105, inlinedAt: !143)
!143 = distinct !DILocation(line: 100, column: 40, scope: !94, inlinedAt: !140)
!144 = !DILocation(line: 31, column: 8, scope: !108)
!145 = distinct !DISubprogram(name: "__ruda_entry", linkageName: "ruda.kernel kernels::reverse(wait,x,s)", scope: !9, file: !8, line: 10, type: !11, scopeLine: 10, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!146 = !DILocation(line: 41, column: 21, scope: !147, inlinedAt: !149)
!147 = distinct !DISubprogram(name: "fetch", linkageName: "_ZN52_$LT$bool$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17h3ed055f312c386f5E", scope: !148, file: !15, line: 35, type: !11, scopeLine: 35, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !3, templateParams: !12)
!148 = !DINamespace(name: "{impl#4}", scope: !17)
!149 = distinct !DILocation(line: 10, column: 1, scope: !145)
!150 = !DILocation(line: 42, column: 21, scope: !147, inlinedAt: !149)
!151 = !DILocation(line: 78, column: 13, scope: !23, inlinedAt: !152)
!152 = distinct !DILocation(line: 10, column: 1, scope: !145)
!153 = !DILocation(line: 79, column: 34, scope: !23, inlinedAt: !152)
!154 = !DILocation(line: 79, column: 57, scope: !23, inlinedAt: !152)
!155 = !DILocation(line: 87, column: 13, scope: !156, inlinedAt: !158)
!156 = distinct !DISubprogram(name: "fetch<u32, 64>", linkageName: "_ZN81_$LT$ruda..memory..Shared$LT$T$C$_$GT$$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17hdbbc9d0e4c524054E", scope: !157, file: !15, line: 85, type: !11, scopeLine: 85, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!157 = !DINamespace(name: "{impl#3}", scope: !17)
!158 = distinct !DILocation(line: 10, column: 1, scope: !145)
!159 = !DILocation(line: 88, column: 28, scope: !156, inlinedAt: !158)
!160 = !DILocation(line: 33, column: 12, scope: !161, inlinedAt: !162)
!161 = distinct !DISubprogram(name: "along_axes", linkageName: "_ZN4ruda7threads10along_axes17hd0cf1eb3d2426bebE", scope: !30, file: !29, line: 31, type: !11, scopeLine: 31, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !3, templateParams: !12)
!162 = distinct !DILocation(line: 41, column: 5, scope: !163, inlinedAt: !164)
!163 = distinct !DISubprogram(name: "thread_idx", linkageName: "_ZN4ruda7threads10thread_idx17h2b1a1dba4e6ae85eE", scope: !30, file: !29, line: 40, type: !11, scopeLine: 40, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !3, templateParams: !12)
!164 = distinct !DILocation(line: 12, column: 13, scope: !165, inlinedAt: !166)
!165 = distinct !DISubprogram(name: "reverse", linkageName: "_ZN7kernels7reverse17h19abd0c0b70d3a47E", scope: !10, file: !8, line: 11, type: !11, scopeLine: 11, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!166 = distinct !DILocation(line: 10, column: 1, scope: !145)
!167 = !DILocation(line: 47, column: 5, scope: !89, inlinedAt: !168)
!168 = distinct !DILocation(line: 90, column: 9, scope: !119, inlinedAt: !169)
!169 = distinct !DILocation(line: 13, column: 16, scope: !170, inlinedAt: !166)
!170 = distinct !DILexicalBlock(scope: !165, file: !8, line: 12, column: 5)
!171 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !172)
!172 = distinct !DILocation(line: 92, column: 29, scope: !119, inlinedAt: !169)
!173 = !DILocation(line: 2095, column: 9, scope: !125, inlinedAt: !174)
!174 = distinct !DILocation(line: 1284, column: 18, scope: !127, inlinedAt: !175)
!175 = distinct !DILocation(line: 92, column: 40, scope: !119, inlinedAt: !169)
!176 = !DILocation(line: 47, column: 5, scope: !89, inlinedAt: !177)
!177 = distinct !DILocation(line: 129, column: 9, scope: !178, inlinedAt: !180)
!178 = distinct !DISubprogram(name: "set<u32, 64>", linkageName: "_ZN4ruda6memory19Shared$LT$T$C$_$GT$3set17h7dc95a53002eb273E", scope: !179, file: !90, line: 128, type: !11, scopeLine: 128, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!179 = !DINamespace(name: "Shared", scope: !92)
!180 = distinct !DILocation(line: 13, column: 7, scope: !170, inlinedAt: !166)
!181 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !182)
!182 = distinct !DILocation(line: 131, column: 25, scope: !178, inlinedAt: !180)
!183 = !DILocation(line: 2182, column: 9, scope: !102, inlinedAt: !184)
!184 = distinct !DILocation(line: 1458, column: 18, scope: !105, inlinedAt: !185)
!185 = distinct !DILocation(line: 131, column: 36, scope: !178, inlinedAt: !180)
!186 = !DILocation(line: 14, column: 8, scope: !170, inlinedAt: !166)
!187 = !DILocation(line: 77, column: 5, scope: !188, inlinedAt: !189)
!188 = distinct !DISubprogram(name: "barrier", linkageName: "_ZN4ruda7threads7barrier17h26478cbe20e7eac9E", scope: !30, file: !29, line: 76, type: !11, scopeLine: 76, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !3, templateParams: !12)
!189 = distinct !DILocation(line: 15, column: 9, scope: !170, inlinedAt: !166)
!190 = !DILocation(line: 15, column: 9, scope: !170, inlinedAt: !166)
!191 = !DILocation(line: 17, column: 20, scope: !170, inlinedAt: !166)
!192 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !193)
!193 = distinct !DILocation(line: 123, column: 25, scope: !194, inlinedAt: !195)
!194 = distinct !DISubprogram(name: "get<u32, 64>", linkageName: "_ZN4ruda6memory19Shared$LT$T$C$_$GT$3get17h5abfbfa18a1a0811E", scope: !179, file: !90, line: 120, type: !11, scopeLine: 120, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!195 = distinct !DILocation(line: 17, column: 16, scope: !170, inlinedAt: !166)
!196 = !DILocation(line: 2095, column: 9, scope: !125, inlinedAt: !197)
!197 = distinct !DILocation(line: 1284, column: 18, scope: !127, inlinedAt: !198)
!198 = distinct !DILocation(line: 123, column: 36, scope: !194, inlinedAt: !195)
!199 = !DILocation(line: 47, column: 5, scope: !89, inlinedAt: !200)
!200 = distinct !DILocation(line: 98, column: 9, scope: !94, inlinedAt: !201)
!201 = distinct !DILocation(line: 17, column: 7, scope: !170, inlinedAt: !166)
!202 = !DILocation(line: 961, column: 18, scope: !99, inlinedAt: !203)
!203 = distinct !DILocation(line: 100, column: 29, scope: !94, inlinedAt: !201)
!204 = !DILocation(line: 2182, column: 9, scope: !102, inlinedAt: !205)
!205 = distinct !DILocation(line: 1458, column: 18, scope: !105, inlinedAt: !206)
!206 = distinct !DILocation(line: 100, column: 40, scope: !94, inlinedAt: !201)
!207 = !DILocation(line: 10, column: 8, scope: !145)
!208 = distinct !DISubprogram(name: "__ruda_entry", linkageName: "ruda.kernel kernels::row_sums(x,width,out)", scope: !9, file: !8, line: 4, type: !11, scopeLine: 4, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!209 = !DILocation(line: 69, column: 13, scope: !210, inlinedAt: !211)
!210 = distinct !DISubprogram(name: "fetch<f32>", linkageName: "_ZN63_$LT$$RF$$u5b$T$u5d$$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17hf5e997167f13597cE", scope: !16, file: !15, line: 67, type: !11, scopeLine: 67, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!211 = distinct !DILocation(line: 4, column: 1, scope: !208)
!212 = !DILocation(line: 70, column: 64, scope: !210, inlinedAt: !211)
!213 = !DILocation(line: 41, column: 21, scope: !214, inlinedAt: !216)
!214 = distinct !DISubprogram(name: "fetch", linkageName: "_ZN53_$LT$usize$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17h59fbf4841ed05233E", scope: !215, file: !15, line: 35, type: !11, scopeLine: 35, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !3, templateParams: !12)
!215 = !DINamespace(name: "{impl#24}", scope: !17)
!216 = distinct !DILocation(line: 4, column: 1, scope: !208)
!217 = !DILocation(line: 42, column: 21, scope: !214, inlinedAt: !216)
!218 = !DILocation(line: 78, column: 13, scope: !219, inlinedAt: !220)
!219 = distinct !DISubprogram(name: "fetch<f32>", linkageName: "_ZN84_$LT$ruda..memory..DisjointSlice$LT$T$GT$$u20$as$u20$ruda..parameters..Parameter$GT$5fetch17hb72d2d22160bcc71E", scope: !24, file: !15, line: 76, type: !11, scopeLine: 76, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!220 = distinct !DILocation(line: 4, column: 1, scope: !208)
!221 = !DILocation(line: 79, column: 57, scope: !219, inlinedAt: !220)
!222 = !DILocation(line: 72, column: 17, scope: !28, inlinedAt: !223)
!223 = distinct !DILocation(line: 6, column: 13, scope: !224, inlinedAt: !225)
!224 = distinct !DISubprogram(name: "row_sums", linkageName: "_ZN7kernels8row_sums17h72b21ef49f1db9d9E", scope: !10, file: !8, line: 5, type: !11, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !1, templateParams: !12)
!225 = distinct !DILocation(line: 4, column: 1, scope: !208)
!226 = !DILocation(line: 7, column: 18, scope: !227, inlinedAt: !225)
!227 = distinct !DILexicalBlock(scope: !224, file: !8, line: 6, column: 5)
!228 = !DILocation(line: 568, column: 12, scope: !229, inlinedAt: !233)
!229 = distinct !DISubprogram(name: "index<f32>", linkageName: "_ZN110_$LT$core..ops..range..RangeFrom$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17hc23037375ce2366fE", scope: !231, file: !230, line: 567, type: !11, scopeLine: 567, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!230 = !DIFile(filename: "library/core/src/slice/index.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "1c2140eb3aebf582efc202f1b7d2d543")
!231 = !DINamespace(name: "{impl#7}", scope: !232)
!232 = !DINamespace(name: "index", scope: !48)
!233 = distinct !DILocation(line: 19, column: 15, scope: !234, inlinedAt: !236)
!234 = distinct !DISubprogram(name: "index<f32, core::ops::range::RangeFrom<usize>>", linkageName: "_ZN4core5slice5index74_$LT$impl$u20$core..ops..index..Index$LT$I$GT$$u20$for$u20$$u5b$T$u5d$$GT$5index17h860f2c0726fe075eE", scope: !235, file: !230, line: 18, type: !11, scopeLine: 18, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!235 = !DINamespace(name: "{impl#0}", scope: !232)
!236 = distinct !DILocation(line: 7, column: 17, scope: !227, inlinedAt: !225)
!237 = !DILocation(line: 569, column: 13, scope: !229, inlinedAt: !233)
!238 = !DILocation(line: 70, column: 41, scope: !210, inlinedAt: !211)
!239 = !DILocation(line: 573, column: 27, scope: !229, inlinedAt: !233)
!240 = !DILocation(line: 89, column: 24, scope: !241, inlinedAt: !243)
!241 = distinct !DILexicalBlock(scope: !242, file: !230, line: 87, column: 5)
!242 = distinct !DISubprogram(name: "get_offset_len_noubcheck<f32>", linkageName: "_ZN4core5slice5index24get_offset_len_noubcheck17ha85de5d24ed91e61E", scope: !232, file: !230, line: 82, type: !11, scopeLine: 82, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!243 = distinct !DILocation(line: 574, column: 15, scope: !244, inlinedAt: !233)
!244 = distinct !DILexicalBlock(scope: !229, file: !230, line: 573, column: 13)
!245 = !DILocation(line: 438, column: 16, scope: !246, inlinedAt: !248)
!246 = distinct !DISubprogram(name: "index<f32>", linkageName: "_ZN106_$LT$core..ops..range..Range$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17h719c4ced6b47f98dE", scope: !247, file: !230, line: 435, type: !11, scopeLine: 435, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!247 = !DINamespace(name: "{impl#4}", scope: !232)
!248 = distinct !DILocation(line: 529, column: 23, scope: !249, inlinedAt: !251)
!249 = distinct !DISubprogram(name: "index<f32>", linkageName: "_ZN108_$LT$core..ops..range..RangeTo$LT$usize$GT$$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17hf769d27c1f2428eaE", scope: !250, file: !230, line: 528, type: !11, scopeLine: 528, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!250 = !DINamespace(name: "{impl#6}", scope: !232)
!251 = distinct !DILocation(line: 19, column: 15, scope: !252, inlinedAt: !253)
!252 = distinct !DISubprogram(name: "index<f32, core::ops::range::RangeTo<usize>>", linkageName: "_ZN4core5slice5index74_$LT$impl$u20$core..ops..index..Index$LT$I$GT$$u20$for$u20$$u5b$T$u5d$$GT$5index17hedde167547c81ab2E", scope: !235, file: !230, line: 18, type: !11, scopeLine: 18, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!253 = distinct !DILocation(line: 7, column: 30, scope: !227, inlinedAt: !225)
!254 = !DILocation(line: 443, column: 13, scope: !246, inlinedAt: !248)
!255 = !DILocation(line: 1717, column: 9, scope: !256, inlinedAt: !257)
!256 = distinct !DISubprogram(name: "eq<f32>", linkageName: "_ZN78_$LT$core..ptr..non_null..NonNull$LT$T$GT$$u20$as$u20$core..cmp..PartialEq$GT$2eq17h1fa9b49ca24b7fcaE", scope: !61, file: !60, line: 1716, type: !11, scopeLine: 1716, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!257 = distinct !DILocation(line: 44, column: 20, scope: !258, inlinedAt: !261)
!258 = distinct !DILexicalBlock(scope: !259, file: !65, line: 33, column: 13)
!259 = distinct !DILexicalBlock(scope: !260, file: !65, line: 25, column: 86)
!260 = distinct !DISubprogram(name: "fold<f32, f32, core::iter::traits::accum::{impl#130}::sum::{closure_env#0}<core::slice::iter::Iter<f32>>>", linkageName: "_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17hd23f8b9586e89f3eE", scope: !68, file: !65, line: 259, type: !11, scopeLine: 259, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!261 = distinct !DILocation(line: 185, column: 22, scope: !262, inlinedAt: !267)
!262 = distinct !DISubprogram(name: "sum<core::slice::iter::Iter<f32>>", linkageName: "_ZN69_$LT$f32$u20$as$u20$core..iter..traits..accum..Sum$LT$$RF$f32$GT$$GT$3sum17haad5621f5aece464E", scope: !264, file: !263, line: 184, type: !11, scopeLine: 184, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!263 = !DIFile(filename: "library/core/src/iter/traits/accum.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "feb1ff9fb1952daa0ee55a4414e2f66e")
!264 = !DINamespace(name: "{impl#130}", scope: !265)
!265 = !DINamespace(name: "accum", scope: !266)
!266 = !DINamespace(name: "traits", scope: !75)
!267 = distinct !DILocation(line: 3676, column: 9, scope: !268, inlinedAt: !272)
!268 = distinct !DISubprogram(name: "sum<core::slice::iter::Iter<f32>, f32>", linkageName: "_ZN4core4iter6traits8iterator8Iterator3sum17h39964255a6aebf52E", scope: !270, file: !269, line: 3671, type: !11, scopeLine: 3671, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!269 = !DIFile(filename: "library/core/src/iter/traits/iterator.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "f4b9c513c514813caba0d66b018b98e1")
!270 = !DINamespace(name: "Iterator", scope: !271)
!271 = !DINamespace(name: "iterator", scope: !266)
!272 = distinct !DILocation(line: 7, column: 47, scope: !227, inlinedAt: !225)
!273 = !DILocation(line: 25, column: 86, scope: !259, inlinedAt: !261)
!274 = !DILocation(line: 0, scope: !275, inlinedAt: !261)
!275 = distinct !DILexicalBlock(scope: !260, file: !65, line: 273, column: 17)
!276 = !DILocation(line: 659, column: 28, scope: !277, inlinedAt: !279)
!277 = distinct !DISubprogram(name: "add<f32>", linkageName: "_ZN4core3ptr8non_null16NonNull$LT$T$GT$3add17h2d760beeab3e4162E", scope: !278, file: !60, line: 651, type: !11, scopeLine: 651, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!278 = !DINamespace(name: "NonNull", scope: !62)
!279 = distinct !DILocation(line: 279, column: 67, scope: !280, inlinedAt: !261)
!280 = distinct !DILexicalBlock(scope: !281, file: !65, line: 275, column: 17)
!281 = distinct !DILexicalBlock(scope: !275, file: !65, line: 274, column: 17)
!282 = !DILocation(line: 39, column: 37, scope: !283, inlinedAt: !288)
!283 = distinct !DISubprogram(name: "add", linkageName: "_ZN60_$LT$f32$u20$as$u20$core..ops..arith..Add$LT$$RF$f32$GT$$GT$3add17h3df082466d8b99e9E", scope: !285, file: !284, line: 38, type: !11, scopeLine: 38, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!284 = !DIFile(filename: "library/core/src/internal_macros.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "9ec673d06a3eb53c47178443a566ec32")
!285 = !DINamespace(name: "{impl#56}", scope: !286)
!286 = !DINamespace(name: "arith", scope: !287)
!287 = !DINamespace(name: "ops", scope: !40)
!288 = distinct !DILocation(line: 188, column: 28, scope: !289, inlinedAt: !291)
!289 = distinct !DISubprogram(name: "{closure#0}<core::slice::iter::Iter<f32>>", linkageName: "_ZN69_$LT$f32$u20$as$u20$core..iter..traits..accum..Sum$LT$$RF$f32$GT$$GT$3sum28_$u7b$$u7b$closure$u7d$$u7d$17h5b0a4d6c36201697E", scope: !290, file: !263, line: 188, type: !11, scopeLine: 188, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!290 = !DINamespace(name: "sum", scope: !264)
!291 = distinct !DILocation(line: 279, column: 27, scope: !280, inlinedAt: !261)
!292 = !DILocation(line: 104, column: 45, scope: !293, inlinedAt: !296)
!293 = distinct !DISubprogram(name: "add", linkageName: "_ZN45_$LT$f32$u20$as$u20$core..ops..arith..Add$GT$3add17h94b45a3f8907eed9E", scope: !295, file: !294, line: 104, type: !11, scopeLine: 104, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!294 = !DIFile(filename: "library/core/src/ops/arith.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "e47733c3b66376c892662297e1e5370d")
!295 = !DINamespace(name: "{impl#13}", scope: !286)
!296 = distinct !DILocation(line: 39, column: 17, scope: !283, inlinedAt: !288)
!297 = !DILocation(line: 898, column: 17, scope: !298, inlinedAt: !302)
!298 = distinct !DISubprogram(name: "unchecked_add", linkageName: "_RNvMs9_NtCs3O6bguQwcd4_4core3numj13unchecked_add", scope: !300, file: !299, line: 886, type: !11, scopeLine: 886, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!299 = !DIFile(filename: "library/core/src/num/uint_macros.rs", directory: "/rustc/ac68faa20c58cbccd01ee7208bf3b6e93a7d7f96", checksumkind: CSK_MD5, checksum: "5fc7d5e74eb0c3c3b6eb5c642b7e095f")
!300 = !DINamespace(name: "{impl#11}", scope: !301)
!301 = !DINamespace(name: "num", scope: !40)
!302 = distinct !DILocation(line: 283, column: 36, scope: !280, inlinedAt: !261)
!303 = !DILocation(line: 284, column: 24, scope: !280, inlinedAt: !261)
!304 = !DILocation(line: 0, scope: !260, inlinedAt: !261)
!305 = !DILocation(line: 47, column: 5, scope: !89, inlinedAt: !306)
!306 = distinct !DILocation(line: 98, column: 9, scope: !307, inlinedAt: !308)
!307 = distinct !DISubprogram(name: "set<f32>", linkageName: "_ZN4ruda6memory22DisjointSlice$LT$T$GT$3set17hcdd9726310a13bbfE", scope: !95, file: !90, line: 97, type: !11, scopeLine: 97, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!308 = distinct !DILocation(line: 7, column: 9, scope: !227, inlinedAt: !225)
!309 = !DILocation(line: 79, column: 34, scope: !219, inlinedAt: !220)
!310 = !DILocation(line: 961, column: 18, scope: !311, inlinedAt: !312)
!311 = distinct !DISubprogram(name: "add<f32>", linkageName: "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$3add17ha1de9659b3494ef7E", scope: !37, file: !36, line: 927, type: !11, scopeLine: 927, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!312 = distinct !DILocation(line: 100, column: 29, scope: !307, inlinedAt: !308)
!313 = !DILocation(line: 2182, column: 9, scope: !314, inlinedAt: !315)
!314 = distinct !DISubprogram(name: "write_volatile<f32>", linkageName: "_ZN4core3ptr14write_volatile17h30d981444b8c680bE", scope: !39, file: !103, line: 2171, type: !11, scopeLine: 2171, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!315 = distinct !DILocation(line: 1458, column: 18, scope: !316, inlinedAt: !317)
!316 = distinct !DISubprogram(name: "write_volatile<f32>", linkageName: "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$14write_volatile17hb4aa39ced552ab35E", scope: !37, file: !36, line: 1453, type: !11, scopeLine: 1453, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !1, templateParams: !12)
!317 = distinct !DILocation(line: 100, column: 40, scope: !307, inlinedAt: !308)
!318 = !DILocation(line: 4, column: 8, scope: !208)
