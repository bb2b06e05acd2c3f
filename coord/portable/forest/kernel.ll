; Sums the leaves that rows reach in many trees. layout.py makes the arrays, and says what they hold.
;
; Rows go by blocks of 128. Each block's cells are first turned into bytes, and a split then needs
; only one byte of a row. No row follows a path: a tree's splits are applied in turn, each to all
; rows at once, so nothing branches on a cell. LLVM maps the vectors to those of the processor.

%Forest = type { i64, ptr, ptr, ptr, ptr, i64, ptr, ptr, ptr, i64 }
%Feature = type { i64, i64, i32, i32, i64, i64 }
%Tree = type { i32, i32, i32, i32, i32 }
%Split = type { i32, i8, i8, i8, i8, i32, i32 }

declare <16 x double> @llvm.masked.gather.v16f64.v16p0(<16 x ptr>, i32, <16 x i1>, <16 x double>)
declare <16 x i8> @llvm.masked.gather.v16i8.v16p0(<16 x ptr>, i32, <16 x i1>, <16 x i8>)
declare i64 @llvm.smin.i64(i64, i64)

; Adds to %scores, which are by block, output and row. %bytes is room for one block's bytes.
define void @predict(ptr %forest, ptr %x, i64 %width, i64 %rows, ptr %bytes, ptr %scores) {
entry:
  %fields = load %Forest, ptr %forest
  %outputs = extractvalue %Forest %fields, 9
  br label %block
block:
  %first_row = phi i64 [0, %entry], [%next_row, %block]
  %rows_left = sub i64 %rows, %first_row
  %count = call i64 @llvm.smin.i64(i64 %rows_left, i64 128)
  %first_cell = mul i64 %first_row, %width
  %cells = getelementptr double, ptr %x, i64 %first_cell
  %first_score = mul i64 %first_row, %outputs
  %own_scores = getelementptr double, ptr %scores, i64 %first_score
  call void @bin_block(ptr %forest, ptr %cells, i64 %width, i64 %count, ptr %bytes)
  call void @add_trees(ptr %forest, ptr %bytes, i64 %count, ptr %own_scores)
  %next_row = add i64 %first_row, 128
  %has_more = icmp slt i64 %next_row, %rows
  br i1 %has_more, label %block, label %done
done:
  ret void
}

; Writes the bytes of a block, 16 rows at a time. Past the last row, that row is read again.
define internal void @bin_block(ptr %forest, ptr %x, i64 %width, i64 %rows, ptr %bytes) {
entry:
  %fields = load %Forest, ptr %forest
  %features = extractvalue %Forest %fields, 0
  %feature_list = extractvalue %Forest %fields, 1
  %last_row = sub i64 %rows, 1
  %last_rows = call <16 x i64> @sixteen_of(i64 %last_row)
  %widths = call <16 x i64> @sixteen_of(i64 %width)
  br label %next_feature
next_feature:
  %number = phi i64 [0, %entry], [%next_number, %sixteen_rows]
  %next_number = add i64 %number, 1
  %feature = getelementptr %Feature, ptr %feature_list, i64 %number
  %is_done = icmp eq i64 %number, %features
  br i1 %is_done, label %done, label %sixteen_rows
sixteen_rows:
  %row = phi i64 [0, %next_feature], [%next_row, %sixteen_rows]
  %first_rows = call <16 x i64> @sixteen_of(i64 %row)
  %wanted = add <16 x i64> %first_rows, <i64 0, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7,
      i64 8, i64 9, i64 10, i64 11, i64 12, i64 13, i64 14, i64 15>
  %exists = icmp slt <16 x i64> %wanted, %last_rows
  %read = select <16 x i1> %exists, <16 x i64> %wanted, <16 x i64> %last_rows
  %offsets = mul <16 x i64> %read, %widths
  %place = load i64, ptr %feature
  %top_cell = getelementptr double, ptr %x, i64 %place
  %addresses = getelementptr double, ptr %top_cell, <16 x i64> %offsets
  %cells = call <16 x double> @doubles_at(<16 x ptr> %addresses)
  %own_bytes = getelementptr i8, ptr %bytes, i64 %row
  call void @bin_cells(ptr %forest, ptr %feature, <16 x double> %cells, ptr %own_bytes)
  %next_row = add i64 %row, 16
  %has_more = icmp slt i64 %next_row, %rows
  br i1 %has_more, label %sixteen_rows, label %next_feature
done:
  ret void
}

; Ranks the cells among their feature's edges by bisection, and looks up each byte by that rank.
define internal void @bin_cells(ptr %forest, ptr %feature, <16 x double> %cells, ptr %bytes)
    alwaysinline {
entry:
  %fields = load %Forest, ptr %forest
  %all_edges = extractvalue %Forest %fields, 2
  %table_starts = extractvalue %Forest %fields, 3
  %tables = extractvalue %Forest %fields, 4
  %about = load %Feature, ptr %feature
  %first_edge = extractvalue %Feature %about, 1
  %first_step = extractvalue %Feature %about, 2
  %missing_rank = extractvalue %Feature %about, 3
  %first_byte = extractvalue %Feature %about, 4
  %end_byte = extractvalue %Feature %about, 5
  %before_edges = sub i64 %first_edge, 1
  %edges = getelementptr double, ptr %all_edges, i64 %before_edges
  br label %bisect
bisect:
  %step = phi i32 [%first_step, %entry], [%half_step, %bisect]
  %rank = phi <16 x i32> [zeroinitializer, %entry], [%new_rank, %bisect]
  %steps = call <16 x i32> @sixteen_ranks_of(i32 %step)
  %tried = add <16 x i32> %rank, %steps
  %edge_addresses = getelementptr double, ptr %edges, <16 x i32> %tried
  %edge = call <16 x double> @doubles_at(<16 x ptr> %edge_addresses)
  %is_above = fcmp ogt <16 x double> %cells, %edge
  %new_rank = select <16 x i1> %is_above, <16 x i32> %tried, <16 x i32> %rank
  %half_step = lshr i32 %step, 1
  %is_ranked = icmp eq i32 %half_step, 0
  br i1 %is_ranked, label %ranked, label %bisect
ranked:
  %is_missing = fcmp uno <16 x double> %cells, %cells
  %missing_ranks = call <16 x i32> @sixteen_ranks_of(i32 %missing_rank)
  %ranks = select <16 x i1> %is_missing, <16 x i32> %missing_ranks, <16 x i32> %new_rank
  br label %look_up
look_up:
  %byte = phi i64 [%first_byte, %ranked], [%next_byte, %look_up]
  %start_address = getelementptr i64, ptr %table_starts, i64 %byte
  %start = load i64, ptr %start_address
  %table = getelementptr i8, ptr %tables, i64 %start
  %entries = getelementptr i8, ptr %table, <16 x i32> %ranks
  %values = call <16 x i8> @llvm.masked.gather.v16i8.v16p0(
      <16 x ptr> %entries, i32 1, <16 x i1> splat (i1 true), <16 x i8> poison)
  %target = getelementptr [128 x i8], ptr %bytes, i64 %byte
  store <16 x i8> %values, ptr %target, align 1
  %next_byte = add i64 %byte, 1
  %has_more = icmp slt i64 %next_byte, %end_byte
  br i1 %has_more, label %look_up, label %done
done:
  ret void
}

; Adds each tree in turn. A byte numbers only 256 leaves, so a larger tree is walked row by row.
; So is one whose splits would cost more than the paths of so few rows.
define internal void @add_trees(ptr %forest, ptr %bytes, i64 %rows, ptr %scores) {
entry:
  %fields = load %Forest, ptr %forest
  %trees = extractvalue %Forest %fields, 5
  %tree_list = extractvalue %Forest %fields, 6
  %splits = extractvalue %Forest %fields, 7
  %leaves = extractvalue %Forest %fields, 8
  %are_few = icmp slt i64 %rows, 8
  br label %next_tree
next_tree:
  %number = phi i64 [0, %entry], [%next_number, %by_rows], [%next_number, %by_splits]
  %next_number = add i64 %number, 1
  %is_done = icmp eq i64 %number, %trees
  br i1 %is_done, label %done, label %one_tree
one_tree:
  %address = getelementptr %Tree, ptr %tree_list, i64 %number
  %tree = load %Tree, ptr %address
  %first_split = extractvalue %Tree %tree, 0
  %size = extractvalue %Tree %tree, 1
  %first_leaf = extractvalue %Tree %tree, 2
  %output = extractvalue %Tree %tree, 3
  %root = extractvalue %Tree %tree, 4
  %own_splits = getelementptr %Split, ptr %splits, i32 %first_split
  %own_leaves = getelementptr double, ptr %leaves, i32 %first_leaf
  %own_scores = getelementptr [128 x double], ptr %scores, i32 %output
  %is_large = icmp sgt i32 %size, 255
  %is_walked = or i1 %is_large, %are_few
  br i1 %is_walked, label %by_rows, label %by_splits
by_rows:
  call void @walk(ptr %own_splits, i32 %root, ptr %own_leaves, ptr %bytes, i64 %rows,
      ptr %own_scores)
  br label %next_tree
by_splits:
  call void @sweep(ptr %own_splits, i32 %size, ptr %own_leaves, ptr %bytes, i64 %rows,
      ptr %own_scores)
  br label %next_tree
done:
  ret void
}

; All rows start in slot 0. Each split moves those of its own slot that fail it to a new slot.
define internal void @sweep(ptr %splits, i32 %size, ptr %leaves, ptr %bytes, i64 %rows, ptr %scores)
    alwaysinline {
entry:
  %reached = alloca <128 x i8>, align 32
  br label %next_split
next_split:
  %number = phi i32 [0, %entry], [%next_number, %one_split]
  %slots = phi <128 x i8> [zeroinitializer, %entry], [%new_slots, %one_split]
  %is_done = icmp eq i32 %number, %size
  br i1 %is_done, label %swept, label %one_split
one_split:
  %address = getelementptr %Split, ptr %splits, i32 %number
  %split = load %Split, ptr %address
  %offset = extractvalue %Split %split, 0
  %mask = extractvalue %Split %split, 1
  %limit = extractvalue %Split %split, 2
  %slot = extractvalue %Split %split, 3
  %new_slot = extractvalue %Split %split, 4
  %own_bytes = getelementptr i8, ptr %bytes, i32 %offset
  %values = load <128 x i8>, ptr %own_bytes, align 1
  %masks = call <128 x i8> @block_of(i8 %mask)
  %limits = call <128 x i8> @block_of(i8 %limit)
  %own_slot = call <128 x i8> @block_of(i8 %slot)
  %other_slot = call <128 x i8> @block_of(i8 %new_slot)
  %masked = and <128 x i8> %values, %masks
  %fails = icmp sgt <128 x i8> %masked, %limits
  %is_here = icmp eq <128 x i8> %slots, %own_slot
  %moves = and <128 x i1> %fails, %is_here
  %new_slots = select <128 x i1> %moves, <128 x i8> %other_slot, <128 x i8> %slots
  %next_number = add i32 %number, 1
  br label %next_split
swept:
  store <128 x i8> %slots, ptr %reached, align 32
  br label %sixteen_rows
sixteen_rows:
  %row = phi i64 [0, %swept], [%next_row, %sixteen_rows]
  %slots_address = getelementptr i8, ptr %reached, i64 %row
  %narrow = load volatile <16 x i8>, ptr %slots_address, align 1
  %wide = zext <16 x i8> %narrow to <16 x i32>
  %leaf_addresses = getelementptr double, ptr %leaves, <16 x i32> %wide
  %leaf = call <16 x double> @doubles_at(<16 x ptr> %leaf_addresses)
  %target = getelementptr double, ptr %scores, i64 %row
  %before = load <16 x double>, ptr %target, align 8
  %after = fadd <16 x double> %before, %leaf
  store <16 x double> %after, ptr %target, align 8
  %next_row = add i64 %row, 16
  %has_more = icmp slt i64 %next_row, %rows
  br i1 %has_more, label %sixteen_rows, label %done
done:
  ret void
}

; Takes each row from the root to its leaf. A node is a split's number, or a leaf's inverted slot.
define internal void @walk(ptr %splits, i32 %root, ptr %leaves, ptr %bytes, i64 %rows, ptr %scores)
    alwaysinline {
entry:
  br label %one_row
one_row:
  %row = phi i64 [0, %entry], [%next_row, %at_leaf]
  %row_bytes = getelementptr i8, ptr %bytes, i64 %row
  br label %at_node
at_node:
  %node = phi i32 [%root, %one_row], [%child, %at_split]
  %is_leaf = icmp slt i32 %node, 0
  br i1 %is_leaf, label %at_leaf, label %at_split
at_split:
  %address = getelementptr %Split, ptr %splits, i32 %node
  %split = load %Split, ptr %address
  %offset = extractvalue %Split %split, 0
  %mask = extractvalue %Split %split, 1
  %limit = extractvalue %Split %split, 2
  %if_passed = extractvalue %Split %split, 5
  %if_failed = extractvalue %Split %split, 6
  %own_byte = getelementptr i8, ptr %row_bytes, i32 %offset
  %value = load i8, ptr %own_byte
  %masked = and i8 %value, %mask
  %fails = icmp sgt i8 %masked, %limit
  %child = select i1 %fails, i32 %if_failed, i32 %if_passed, !unpredictable !{}
  br label %at_node
at_leaf:
  %slot = xor i32 %node, -1
  %leaf_address = getelementptr double, ptr %leaves, i32 %slot
  %leaf = load double, ptr %leaf_address
  %target = getelementptr double, ptr %scores, i64 %row
  %before = load double, ptr %target
  %after = fadd double %before, %leaf
  store double %after, ptr %target
  %next_row = add i64 %row, 1
  %has_more = icmp slt i64 %next_row, %rows
  br i1 %has_more, label %one_row, label %done
done:
  ret void
}

define internal <16 x double> @doubles_at(<16 x ptr> %addresses) alwaysinline {
  %values = call <16 x double> @llvm.masked.gather.v16f64.v16p0(
      <16 x ptr> %addresses, i32 8, <16 x i1> splat (i1 true), <16 x double> poison)
  ret <16 x double> %values
}

; These three return a vector that has the value in every place.
define internal <16 x i64> @sixteen_of(i64 %value) alwaysinline {
  %first = insertelement <16 x i64> poison, i64 %value, i32 0
  %all = shufflevector <16 x i64> %first, <16 x i64> poison, <16 x i32> zeroinitializer
  ret <16 x i64> %all
}

define internal <16 x i32> @sixteen_ranks_of(i32 %value) alwaysinline {
  %first = insertelement <16 x i32> poison, i32 %value, i32 0
  %all = shufflevector <16 x i32> %first, <16 x i32> poison, <16 x i32> zeroinitializer
  ret <16 x i32> %all
}

define internal <128 x i8> @block_of(i8 %value) alwaysinline {
  %first = insertelement <128 x i8> poison, i8 %value, i32 0
  %all = shufflevector <128 x i8> %first, <128 x i8> poison, <128 x i32> zeroinitializer
  ret <128 x i8> %all
}
