;; References and numbers that stay live across collections, throws and tail calls.
(module
  (type $node (struct (field i64) (field (ref null $node))))
  (type $bytes (array i8))
  (tag $found (param i64 (ref null $node)))

  (func $sum (param $list (ref null $node)) (param $total i64) (result i64)
    (if (ref.is_null (local.get $list)) (then (return (local.get $total))))
    (return_call $sum
      (struct.get $node 1 (local.get $list))
      (i64.add (local.get $total) (struct.get $node 0 (local.get $list)))))

  (func $push (param $n i64) (param $list (ref null $node)) (result (ref null $node))
    (drop (array.new_default $bytes (i32.const 10000)))
    (if (i64.eqz (i64.rem_u (local.get $n) (i64.const 3)))
      (then (throw $found (local.get $n) (local.get $list))))
    (struct.new $node (local.get $n) (local.get $list)))

  ;; The sum of the numbers up to $n that 3 does not divide, and of those that it does.
  (func (export "sums") (param $n i64) (result i64 i64)
    (local $list (ref null $node)) (local $thrown i64)
    (loop $next
      (block $done
        (block $caught (result i64 (ref null $node))
          (try_table (catch $found $caught)
            (local.set $list (call $push (local.get $n) (local.get $list))))
          (br $done))
        (local.set $list)
        (local.set $thrown (i64.add (local.get $thrown))))
      (br_if $next (i64.ne (local.tee $n (i64.sub (local.get $n) (i64.const 1))) (i64.const 0))))
    (call $sum (local.get $list) (i64.const 0))
    (local.get $thrown)))

(assert_return (invoke "sums" (i64.const 4)) (i64.const 7) (i64.const 3))
(assert_return (invoke "sums" (i64.const 3000)) (i64.const 3000000) (i64.const 1501500))
