; hloc_pool_new and hloc_pool_free, for 64-bit targets with pthreads. As IR, they need no C compiler and no sysroot.
;
; The caller runs task 0 and then helps with the rest. Workers claim tasks by counting `unclaimed` down, so a slow or
; sleeping worker delays nobody. An idle worker spins for about half a millisecond, then sleeps. A pool that is already
; running a job does a second caller's tasks on that caller's thread.
;
; The driver appends @hloc_spin_hint for the CPU, and @hloc_allowed_cores for the system.

; Fields that threads write while others spin are a cache line apart. Byte arrays are pthread objects or padding.
%pool = type {
  i32, i32, ptr, ptr,  ; 0-3: the public struct: size, workers, context, run
  ptr, i32, i32,       ; 4-6: thread handles, how many started, busy
  [88 x i8],
  i32, i32, i32,       ; 8-10: unclaimed, stopping, sleepers
  ptr, ptr,            ; 11-12: task, argument
  [96 x i8],
  i32,                 ; 14: unfinished
  [124 x i8],
  [16 x i64],          ; 16: mutex
  [16 x i64]           ; 17: condition
}

declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @sched_yield()
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_mutex_destroy(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @pthread_cond_destroy(ptr)

; One turn of a spin. Now and then it gives up the core, in case threads outnumber cores.
define internal void @hloc_pool_relax(i32 %turn) alwaysinline {
  %phase = and i32 %turn, 511
  %due = icmp eq i32 %phase, 511
  br i1 %due, label %yield, label %hint
yield:
  call i32 @sched_yield()
  ret void
hint:
  call void @hloc_spin_hint()
  ret void
}

; Runs tasks until none is unclaimed. A claim keeps the job open, so the task read after it belongs to it.
define internal void @hloc_pool_drain(ptr %pool) {
entry:
  %unclaimed = getelementptr %pool, ptr %pool, i32 0, i32 8
  %task_field = getelementptr %pool, ptr %pool, i32 0, i32 11
  %argument_field = getelementptr %pool, ptr %pool, i32 0, i32 12
  %unfinished = getelementptr %pool, ptr %pool, i32 0, i32 14
  br label %look
look:
  %index = load atomic i32, ptr %unclaimed monotonic, align 4
  %none = icmp eq i32 %index, 0
  br i1 %none, label %done, label %claim
claim:
  %fewer = sub i32 %index, 1
  %outcome = cmpxchg weak ptr %unclaimed, i32 %index, i32 %fewer acquire monotonic
  %won = extractvalue { i32, i1 } %outcome, 1
  br i1 %won, label %work, label %look
work:
  %task = load ptr, ptr %task_field
  %argument = load ptr, ptr %argument_field
  call void %task(ptr %argument, i32 %index)
  atomicrmw sub ptr %unfinished, i32 1 release
  br label %look
done:
  ret void
}

; True if there is a task to claim or the pool is stopping.
define internal i1 @hloc_pool_has_news(ptr %pool) alwaysinline {
  %unclaimed = getelementptr %pool, ptr %pool, i32 0, i32 8
  %stopping = getelementptr %pool, ptr %pool, i32 0, i32 9
  %tasks = load atomic i32, ptr %unclaimed seq_cst, align 4
  %stop = load atomic i32, ptr %stopping seq_cst, align 4
  %either = or i32 %tasks, %stop
  %news = icmp ne i32 %either, 0
  ret i1 %news
}

define internal ptr @hloc_pool_worker(ptr %pool) {
entry:
  %stopping = getelementptr %pool, ptr %pool, i32 0, i32 9
  %sleepers = getelementptr %pool, ptr %pool, i32 0, i32 10
  %mutex = getelementptr %pool, ptr %pool, i32 0, i32 16
  %condition = getelementptr %pool, ptr %pool, i32 0, i32 17
  br label %spin
spin:
  %turn = phi i32 [ 0, %entry ], [ %next, %idle ], [ 0, %work ], [ 0, %wake ]
  %news = call i1 @hloc_pool_has_news(ptr %pool)
  br i1 %news, label %work, label %idle
work:
  call void @hloc_pool_drain(ptr %pool)
  %stop = load atomic i32, ptr %stopping acquire, align 4
  %stay = icmp eq i32 %stop, 0
  br i1 %stay, label %spin, label %leave
idle:
  call void @hloc_pool_relax(i32 %turn)
  %next = add i32 %turn, 1
  %tired = icmp eq i32 %next, 24576
  br i1 %tired, label %doze, label %spin
doze:
  ; Count first and look second; the caller posts first and counts second. One of the two sees the other.
  call i32 @pthread_mutex_lock(ptr %mutex)
  atomicrmw add ptr %sleepers, i32 1 seq_cst
  %late_news = call i1 @hloc_pool_has_news(ptr %pool)
  br i1 %late_news, label %wake, label %sleep
sleep:
  call i32 @pthread_cond_wait(ptr %condition, ptr %mutex)
  br label %wake
wake:
  atomicrmw sub ptr %sleepers, i32 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr %mutex)
  br label %spin
leave:
  ret ptr null
}

define internal void @hloc_pool_wake(ptr %pool) {
entry:
  %sleepers = getelementptr %pool, ptr %pool, i32 0, i32 10
  %mutex = getelementptr %pool, ptr %pool, i32 0, i32 16
  %condition = getelementptr %pool, ptr %pool, i32 0, i32 17
  %asleep = load atomic i32, ptr %sleepers seq_cst, align 4
  %nobody = icmp eq i32 %asleep, 0
  br i1 %nobody, label %done, label %signal
signal:
  call i32 @pthread_mutex_lock(ptr %mutex)
  call i32 @pthread_mutex_unlock(ptr %mutex)
  call i32 @pthread_cond_broadcast(ptr %condition)
  br label %done
done:
  ret void
}

define internal void @hloc_pool_run(ptr %pool, i32 %count, ptr %task, ptr %argument) {
entry:
  %busy = getelementptr %pool, ptr %pool, i32 0, i32 6
  %unclaimed = getelementptr %pool, ptr %pool, i32 0, i32 8
  %task_field = getelementptr %pool, ptr %pool, i32 0, i32 11
  %argument_field = getelementptr %pool, ptr %pool, i32 0, i32 12
  %unfinished = getelementptr %pool, ptr %pool, i32 0, i32 14
  %several = icmp ugt i32 %count, 1
  br i1 %several, label %acquire, label %alone
acquire:
  %taken = atomicrmw xchg ptr %busy, i32 1 acquire
  %mine = icmp eq i32 %taken, 0
  br i1 %mine, label %post, label %alone
alone:
  %index = phi i32 [ 0, %entry ], [ 0, %acquire ], [ %next_index, %step ]
  %more = icmp ult i32 %index, %count
  br i1 %more, label %step, label %done
step:
  call void %task(ptr %argument, i32 %index)
  %next_index = add i32 %index, 1
  br label %alone
post:
  %others = sub i32 %count, 1
  store ptr %task, ptr %task_field
  store ptr %argument, ptr %argument_field
  store atomic i32 %others, ptr %unfinished monotonic, align 4
  store atomic i32 %others, ptr %unclaimed seq_cst, align 4
  call void @hloc_pool_wake(ptr %pool)
  call void %task(ptr %argument, i32 0)
  call void @hloc_pool_drain(ptr %pool)
  br label %wait
wait:
  %turn = phi i32 [ 0, %post ], [ %next_turn, %relax ]
  %left = load atomic i32, ptr %unfinished acquire, align 4
  %finished = icmp eq i32 %left, 0
  br i1 %finished, label %release, label %relax
relax:
  call void @hloc_pool_relax(i32 %turn)
  %next_turn = add i32 %turn, 1
  br label %wait
release:
  store atomic i32 0, ptr %busy release, align 4
  br label %done
done:
  ret void
}

; Weak, since every library of every model carries the same two functions.
define weak ptr @hloc_pool_new(i32 %requested) {
entry:
  %attributes = alloca [16 x i64]
  %cores = call i32 @hloc_allowed_cores()
  %given = icmp sgt i32 %requested, 0
  %wanted = select i1 %given, i32 %requested, i32 %cores
  %positive = call i32 @llvm.smax.i32(i32 %wanted, i32 1)
  %threads = call i32 @llvm.smin.i32(i32 %positive, i32 1024)
  %slots = zext i32 %threads to i64
  %end = getelementptr { %pool, [0 x i64] }, ptr null, i32 0, i32 1, i64 %slots
  %bytes = ptrtoint ptr %end to i64
  %pool = call ptr @calloc(i64 1, i64 %bytes)
  %failed = icmp eq ptr %pool, null
  br i1 %failed, label %done, label %fill
fill:
  %workers = getelementptr %pool, ptr %pool, i32 0, i32 1
  %context = getelementptr %pool, ptr %pool, i32 0, i32 2
  %run = getelementptr %pool, ptr %pool, i32 0, i32 3
  %handles_field = getelementptr %pool, ptr %pool, i32 0, i32 4
  %started_field = getelementptr %pool, ptr %pool, i32 0, i32 5
  %mutex = getelementptr %pool, ptr %pool, i32 0, i32 16
  %condition = getelementptr %pool, ptr %pool, i32 0, i32 17
  %handles = getelementptr %pool, ptr %pool, i32 1
  store i32 24, ptr %pool
  store ptr %pool, ptr %context
  store ptr @hloc_pool_run, ptr %run
  store ptr %handles, ptr %handles_field
  call i32 @pthread_mutex_init(ptr %mutex, ptr null)
  call i32 @pthread_cond_init(ptr %condition, ptr null)
  ; musl's default stack is smaller than what generated code may use.
  call i32 @pthread_attr_init(ptr %attributes)
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 1048576)
  br label %count
count:
  %started = phi i32 [ 0, %fill ], [ %running, %start ]
  %running = add i32 %started, 1
  %enough = icmp eq i32 %running, %threads
  br i1 %enough, label %ready, label %start
start:
  %handle = getelementptr i64, ptr %handles, i32 %started
  %status = call i32 @pthread_create(ptr %handle, ptr %attributes, ptr @hloc_pool_worker, ptr %pool)
  %created = icmp eq i32 %status, 0
  br i1 %created, label %count, label %ready
ready:
  call i32 @pthread_attr_destroy(ptr %attributes)
  store i32 %started, ptr %started_field
  store i32 %running, ptr %workers
  br label %done
done:
  ret ptr %pool
}

define weak void @hloc_pool_free(ptr %pool) {
entry:
  %null = icmp eq ptr %pool, null
  br i1 %null, label %done, label %stop
stop:
  %handles_field = getelementptr %pool, ptr %pool, i32 0, i32 4
  %started_field = getelementptr %pool, ptr %pool, i32 0, i32 5
  %stopping = getelementptr %pool, ptr %pool, i32 0, i32 9
  %mutex = getelementptr %pool, ptr %pool, i32 0, i32 16
  %condition = getelementptr %pool, ptr %pool, i32 0, i32 17
  %handles = load ptr, ptr %handles_field
  %started = load i32, ptr %started_field
  store atomic i32 1, ptr %stopping seq_cst, align 4
  call void @hloc_pool_wake(ptr %pool)
  br label %count
count:
  %joined = phi i32 [ 0, %stop ], [ %next, %join ]
  %all = icmp eq i32 %joined, %started
  br i1 %all, label %destroy, label %join
join:
  %slot = getelementptr i64, ptr %handles, i32 %joined
  %handle = load i64, ptr %slot
  call i32 @pthread_join(i64 %handle, ptr null)
  %next = add i32 %joined, 1
  br label %count
destroy:
  call i32 @pthread_cond_destroy(ptr %condition)
  call i32 @pthread_mutex_destroy(ptr %mutex)
  call void @free(ptr %pool)
  br label %done
done:
  ret void
}
