; SHAP values of many trees, for one block of rows. It goes on from kernel.ll, and paths.py makes
; the arrays.
;
; A leaf's path has a step for each feature that it tests. Let z be the share of train that takes a
; step, and o be 1 if a row does and else 0. The leaf gives that step's feature its value times
; (o - z), times the integral from 0 to 1 of the product of z (1 - t) + o t over the other steps.

%Paths = type { i64, ptr, ptr, ptr, ptr }
%Leaf = type { double, i32, i32, i32, i32 }
%Step = type { double, i32, i32, i64 }
%Test = type { i32, i8, i8, i16 }

; Adds to %values, which are by output, feature and row. %taken is room for the longest path.
define void @explain(ptr %forest, ptr %paths, ptr %x, i64 %width, i64 %rows, ptr %bytes,
    ptr %taken, ptr %values) {
entry:
  %fields = load %Paths, ptr %paths
  %leaves = extractvalue %Paths %fields, 0
  %leaf_list = extractvalue %Paths %fields, 1
  %all_steps = extractvalue %Paths %fields, 2
  %tests = extractvalue %Paths %fields, 3
  %all_points = extractvalue %Paths %fields, 4
  call void @bin_block(ptr %forest, ptr %x, i64 %width, i64 %rows, ptr %bytes)
  br label %next_leaf
next_leaf:
  %number = phi i64 [0, %entry], [%next_number, %one_point]
  %next_number = add i64 %number, 1
  %is_done = icmp eq i64 %number, %leaves
  br i1 %is_done, label %done, label %one_leaf
one_leaf:
  %address = getelementptr %Leaf, ptr %leaf_list, i64 %number
  %leaf = load %Leaf, ptr %address
  %value = extractvalue %Leaf %leaf, 0
  %first_step = extractvalue %Leaf %leaf, 1
  %count = extractvalue %Leaf %leaf, 2
  %first_point = extractvalue %Leaf %leaf, 3
  %points = extractvalue %Leaf %leaf, 4
  %end_point = add i32 %first_point, %points
  %steps = getelementptr %Step, ptr %all_steps, i32 %first_step
  call void @take_steps(ptr %steps, i32 %count, ptr %tests, ptr %bytes, ptr %taken)
  br label %one_point
one_point:
  %point = phi i32 [%first_point, %one_leaf], [%next_point, %one_point]
  %place_address = getelementptr [2 x double], ptr %all_points, i32 %point, i32 0
  %weight_address = getelementptr [2 x double], ptr %all_points, i32 %point, i32 1
  %t = load double, ptr %place_address
  %weight = load double, ptr %weight_address
  %weighted = fmul double %weight, %value
  call void @add_point(ptr %steps, i32 %count, ptr %taken, double %t, double %weighted, i64 %rows,
      ptr %values)
  %next_point = add i32 %point, 1
  %has_more = icmp slt i32 %next_point, %end_point
  br i1 %has_more, label %one_point, label %next_leaf
done:
  ret void
}

; Writes, for each step and row, a byte of all ones if the row does at each test as the path does.
define internal void @take_steps(ptr %steps, i32 %count, ptr %tests, ptr %bytes, ptr %taken)
    alwaysinline {
entry:
  br label %one_step
one_step:
  %number = phi i32 [0, %entry], [%next_number, %tested]
  %address = getelementptr %Step, ptr %steps, i32 %number
  %step = load %Step, ptr %address
  %first_test = extractvalue %Step %step, 1
  %test_count = extractvalue %Step %step, 2
  %end_test = add i32 %first_test, %test_count
  br label %one_test
one_test:
  %place = phi i32 [%first_test, %one_step], [%next_place, %one_test]
  %so_far = phi <128 x i8> [splat (i8 -1), %one_step], [%still, %one_test]
  %test_address = getelementptr %Test, ptr %tests, i32 %place
  %test = load %Test, ptr %test_address
  %offset = extractvalue %Test %test, 0
  %mask = extractvalue %Test %test, 1
  %limit = extractvalue %Test %test, 2
  %path_fails = extractvalue %Test %test, 3
  %own_bytes = getelementptr i8, ptr %bytes, i32 %offset
  %cells = load <128 x i8>, ptr %own_bytes, align 1
  %masks = call <128 x i8> @block_of(i8 %mask)
  %limits = call <128 x i8> @block_of(i8 %limit)
  %masked = and <128 x i8> %cells, %masks
  %fails = icmp sgt <128 x i8> %masked, %limits
  %ones_if_failed = sext <128 x i1> %fails to <128 x i8>
  %one_if_path_fails = trunc i16 %path_fails to i8
  %ones_if_path_passes = sub i8 %one_if_path_fails, 1
  %turning = call <128 x i8> @block_of(i8 %ones_if_path_passes)
  %agrees = xor <128 x i8> %ones_if_failed, %turning
  %still = and <128 x i8> %so_far, %agrees
  %next_place = add i32 %place, 1
  %has_tests = icmp slt i32 %next_place, %end_test
  br i1 %has_tests, label %one_test, label %tested
tested:
  %target = getelementptr [128 x i8], ptr %taken, i32 %number
  store <128 x i8> %still, ptr %target, align 1
  %next_number = add i32 %number, 1
  %has_steps = icmp slt i32 %next_number, %count
  br i1 %has_steps, label %one_step, label %done
done:
  ret void
}

; Adds one point of a leaf's integrals. All steps share one product, from which each then divides
; its own factor out.
define internal void @add_point(ptr %steps, i32 %count, ptr %taken, double %t, double %weighted,
    i64 %rows, ptr %values) alwaysinline {
entry:
  %rest = fsub double 1.0, %t
  %if_left = fdiv double -1.0, %rest
  %all_if_left = call <16 x double> @sixteen_doubles_of(double %if_left)
  %start = call <16 x double> @sixteen_doubles_of(double %weighted)
  br label %sixteen_rows
sixteen_rows:
  %row = phi i64 [0, %entry], [%next_row, %added]
  br label %multiply
multiply:
  %factor_number = phi i32 [0, %sixteen_rows], [%next_factor, %multiply]
  %so_far = phi <16 x double> [%start, %sixteen_rows], [%product, %multiply]
  %factor_step = getelementptr %Step, ptr %steps, i32 %factor_number
  %factor_share = load double, ptr %factor_step
  %without = fmul double %factor_share, %rest
  %with = fadd double %without, %t
  %all_without = call <16 x double> @sixteen_doubles_of(double %without)
  %all_with = call <16 x double> @sixteen_doubles_of(double %with)
  %has_factor = call <16 x i1> @is_taken(ptr %taken, i32 %factor_number, i64 %row)
  %factor = select <16 x i1> %has_factor, <16 x double> %all_with, <16 x double> %all_without
  %product = fmul <16 x double> %so_far, %factor
  %next_factor = add i32 %factor_number, 1
  %has_factors = icmp slt i32 %next_factor, %count
  br i1 %has_factors, label %multiply, label %add
add:
  %number = phi i32 [0, %multiply], [%next_number, %add]
  %address = getelementptr %Step, ptr %steps, i32 %number
  %step = load %Step, ptr %address
  %share = extractvalue %Step %step, 0
  %place = extractvalue %Step %step, 3
  %gained = fsub double 1.0, %share
  %of_share = fmul double %share, %rest
  %own_factor = fadd double %of_share, %t
  %if_taken = fdiv double %gained, %own_factor
  %all_if_taken = call <16 x double> @sixteen_doubles_of(double %if_taken)
  %has_step = call <16 x i1> @is_taken(ptr %taken, i32 %number, i64 %row)
  %ratio = select <16 x i1> %has_step, <16 x double> %all_if_taken, <16 x double> %all_if_left
  %term = fmul <16 x double> %product, %ratio
  %target = getelementptr [128 x double], ptr %values, i64 %place, i64 %row
  %before = load <16 x double>, ptr %target, align 8
  %after = fadd <16 x double> %before, %term
  store <16 x double> %after, ptr %target, align 8
  %next_number = add i32 %number, 1
  %has_steps = icmp slt i32 %next_number, %count
  br i1 %has_steps, label %add, label %added
added:
  %next_row = add i64 %row, 16
  %has_rows = icmp slt i64 %next_row, %rows
  br i1 %has_rows, label %sixteen_rows, label %done
done:
  ret void
}

define internal <16 x i1> @is_taken(ptr %taken, i32 %step, i64 %row) alwaysinline {
  %address = getelementptr [128 x i8], ptr %taken, i32 %step, i64 %row
  %bytes = load <16 x i8>, ptr %address, align 1
  %is_on = icmp slt <16 x i8> %bytes, zeroinitializer
  ret <16 x i1> %is_on
}

define internal <16 x double> @sixteen_doubles_of(double %value) alwaysinline {
  %first = insertelement <16 x double> poison, double %value, i32 0
  %all = shufflevector <16 x double> %first, <16 x double> poison, <16 x i32> zeroinitializer
  ret <16 x double> %all
}
