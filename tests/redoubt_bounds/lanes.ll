; More shapes for plain.c: what a vectoriser makes for AVX. Any processor can run them as written.
; In the masked ones, the first lane is the byte at REACH, and the second is turned off.

define void @write_masked(ptr %block, i64 %size, i64 %reach) {
  %start = getelementptr i8, ptr %block, i64 %reach
  call void @llvm.masked.store.v2i8.p0(<2 x i8> zeroinitializer, ptr %start, i32 1, <2 x i1> <i1 1, i1 0>)
  ret void
}

define void @read_gathered(ptr %block, i64 %size, i64 %reach) {
  %indices = insertelement <2 x i64> <i64 0, i64 99999999>, i64 %reach, i32 0
  %places = getelementptr i8, ptr %block, <2 x i64> %indices
  %bytes = call <2 x i8> @llvm.masked.gather.v2i8.v2p0(<2 x ptr> %places, i32 1, <2 x i1> <i1 1, i1 0>, <2 x i8> zeroinitializer)
  store volatile <2 x i8> %bytes, ptr @sink
  ret void
}

define void @escape_in_vector(ptr %block, i64 %size, i64 %reach) {
  %is_forward = icmp sge i64 %reach, 0
  %one_more = zext i1 %is_forward to i64
  %edge = add i64 %reach, %one_more
  %indices = insertelement <2 x i64> zeroinitializer, i64 %edge, i32 1
  %places = getelementptr i8, ptr %block, <2 x i64> %indices
  store volatile <2 x ptr> %places, ptr @outside, align 1
  ret void
}

@sink = external global i64
@outside = external global i8
