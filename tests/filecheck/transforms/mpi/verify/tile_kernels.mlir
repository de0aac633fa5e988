// RUN: mpiopt %s --verify-mpi --split-input-file --verify-diagnostics -o %t
// The compiler's own per-rank form. Each faulty program is followed by its corrected twin.

// A reduction is in a loop over the owned range of the same grid dimension.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  // expected-note @below {{its own range}}
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = tile.alloc : !core.array<f64 ([], layout=[], held=[])>
  %lo = core.index (first) : index
  %hi = core.index (end) : index
  scf.for %i = %lo to %hi step %c1 {
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    tile.reduce %sum ("addf", [0])
  }
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = tile.alloc : !core.array<f64 ([], layout=[], held=[])>
  %lo = core.index (first) : index
  %hi = core.index (end) : index
  scf.for %i = %lo to %hi step %c1 {
    tile.reduce %sum ("addf", [1])
  }
  core.yield
}

// -----

// The depth of an exchange follows the tile, and is not agreed on.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  // expected-note @below {{its own range}}
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  %depth = core.index (end - first) : index
  %steps = core.index (N) : index
  scf.for %i = %c0 to %steps step %depth {
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    tile.start %plan
    tile.wait %plan
  }
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  %depth = core.index (end - first) : index
  %least = core.agree %depth : index
  %steps = core.index (N) : index
  scf.for %i = %c0 to %steps step %least {
    tile.start %plan
    tile.wait %plan
  }
  core.yield
}

// -----

// Only the first rank reduces.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  // expected-note @below {{its own range}}
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = tile.alloc : !core.array<f64 ([], layout=[], held=[])>
  %place = core.index (part) : index
  %is_first = arith.cmpi eq, %place, %c0 : index
  scf.if %is_first {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    tile.allreduce %sum ("addf", [0])
  }
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = tile.alloc : !core.array<f64 ([], layout=[], held=[])>
  %place = core.index (part) : index
  %is_first = arith.cmpi eq, %place, %c0 : index
  scf.if %is_first {
    tile.allreduce %sum ("addf", [0])
  } else {
    tile.allreduce %sum ("addf", [0])
  }
  core.yield
}

// -----

// An exchange is never waited for.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  // expected-error @below {{still outstanding when the kernel returns}}
  tile.start %plan
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  tile.start %plan
  tile.wait %plan
  core.yield
}

// -----

// An exchange is waited for twice.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  tile.start %plan
  tile.wait %plan
  // expected-error @below {{already waited for}}
  tile.wait %plan
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  tile.start %plan
  tile.wait %plan
  tile.start %plan
  tile.wait %plan
  core.yield
}

// -----

// The wait has left the loop.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  %steps = core.index (N) : index
  scf.for %i = %c0 to %steps step %c1 {
    // expected-error @below {{starts again what was never waited for}}
    tile.start %plan
  }
  tile.wait %plan
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  %steps = core.index (N) : index
  scf.for %i = %c0 to %steps step %c1 {
    tile.start %plan
    tile.wait %plan
  }
  core.yield
}

// -----

// The nest before the wait is not cut back to the interior.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %v = tile.alloc : !mine
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  // expected-note @below {{the messages start here}}
  tile.start %plan
  // expected-error @below {{reads a halo that messages are still filling}}
  tile.nest %v ([Span(i, N, split=Split([0], N), part=Range(max(first, 1), end))], [Output([i])], "step") {
    %left = core.read %halo ([i - 1]) : f64
    core.yield %left
  }
  tile.wait %plan
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %v = tile.alloc : !mine
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  tile.start %plan
  tile.nest %v ([Span(i, N, split=Split([0], N), part=Range(first + 1, end))], [Output([i])], "step") {
    %left = core.read %halo ([i - 1]) : f64
    core.yield %left
  }
  tile.wait %plan
  core.yield
}

// -----

// The tile is overwritten while it is being sent.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  tile.start %plan
  // expected-error @below {{writes to a buffer that messages are still using}}
  tile.nest %u ([Span(i, N, split=Split([0], N), part=Range(first, end))], [Output([i])], "step") {
    %nothing = arith.constant 0.0 : f64
    core.yield %nothing
  }
  tile.wait %plan
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plan, %halo = tile.plan ("shift", [[[Reach(Range(1, N), split=Split([0], N), extent=N, below=-1, above=-1)]]])
      : !tile.plan, !core.array<f64 ([N], layout=[Split([0], N)], fetched="halo", held=[Range(first, end)])>
  tile.connect %halo, %u
  tile.start %plan
  tile.wait %plan
  tile.nest %u ([Span(i, N, split=Split([0], N), part=Range(first, end))], [Output([i])], "step") {
    %nothing = arith.constant 0.0 : f64
    core.yield %nothing
  }
  core.yield
}

// -----

// A sum is read before its reduction is finished.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = tile.alloc : !core.array<f64 ([], layout=[], held=[])>
  %request = tile.allreduce %sum ("addf", [0]) : !tile.request
  // expected-error @below {{reads a buffer that messages are still filling}}
  %total = core.read %sum ([]) : f64
  tile.finish %request, %sum
  core.yield
}

// -----

// Corrected.
!mine = !core.array<f64 ([N], layout=[Split([0], N)], held=[Range(first, end)])>
core.kernel ("k", [None, None], [N], [Parameter("u")], []) {
^bb0(%u: !mine):
  core.own (Split([0], N), N, first, end, parts, part)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = tile.alloc : !core.array<f64 ([], layout=[], held=[])>
  %request = tile.allreduce %sum ("addf", [0]) : !tile.request
  tile.finish %request, %sum
  %total = core.read %sum ([]) : f64
  core.yield
}
