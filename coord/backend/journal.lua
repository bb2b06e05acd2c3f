-- Every write that coord makes to Redis, each one atomic. ARGV[1] names the operation.
--
-- coord:studies             hash    signature -> name
-- coord:order               zset    signature -> time of its last submit
-- coord:fingerprints        hash    a study file's fingerprint -> the signature that it was given
-- coord:active              set     the studies that a coordinator should run
-- coord:wake                stream  an entry wakes the coordinator
-- coord:leader              string  the leading coordinator's token; it expires
-- coord:workers             hash    worker -> its description
-- coord:workers:until       zset    worker -> when it counts as gone
-- coord:quotas              hash    owner -> the most slots that their jobs may hold
-- coord:reserved            hash    pool -> the owners who may name it, as JSON; with none, anyone
-- coord:boot                string  which start of the local stack last cleaned up
-- coord:nameserver          string  HOST:PORT of the Pyro nameserver, when it last ran
-- coord:nameserver:names    hash    an HpBandSter worker's Pyro name -> its URI
-- coord:celery:*                    Celery's queues and bookkeeping
-- coord:grid:G              set     the studies that a grid wants
-- coord:study:S:wants       hash    `submit` or a grid -> 1 while it wants the study, then 0
-- coord:study:S:journal     stream  the events: `v` (format), `e` (JSON) and, if imported, `t` (time)
--
-- The rest index the journal, so that a write can be refused without a replay:
-- coord:study:S:meta        hash    `revision`, the last `submitted`, `order`: run, stop, pause, end;
--                                   and when a job was last `heard`, and leases were last `reaped`
-- coord:study:S:open        hash    job -> its Queued event, until it has an outcome
-- coord:study:S:attempts    hash    job -> attempts so far
-- coord:study:S:crashes     hash    job -> attempts that died since it was queued
-- coord:study:S:running     hash    job -> the attempt that owns it, its lease's length, its last beat
-- coord:study:S:leases      zset    job -> when that attempt's lease ends
-- coord:study:S:silent      set     `JOB ATTEMPT`, for each attempt whose lease ran out
-- coord:study:S:held        set     the jobs that give way to urgent ones: they pause, or do not start

local FORMAT, BEAT_SECONDS = 7, 0.5  -- As in events.py.
local FINAL = 'final-'  -- As in jobs.py.
local STALL_SECONDS = 2  -- After so long with no beat from any of its jobs, a study has stalled.

local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local function key(study, name)
  return 'coord:study:' .. study .. ':' .. name
end

local function record(study, event)
  redis.call('XADD', key(study, 'journal'), '*', 'v', FORMAT, 'e', event)
end

local function wake()
  redis.call('XADD', 'coord:wake', 'MAXLEN', 1, '*', 'wake', 1)
end

local function order(study)
  return redis.call('HGET', key(study, 'meta'), 'order')
end

-- The attempt, its lease's length and its last beat. One from before beats were stored has none.
local function owner(study, job)
  local running = redis.call('HGET', key(study, 'running'), job)
  if running then return string.match(running, '(%S+) (%S+) ?(%S*)') end
end

local function renew(study, job, attempt, lease)
  redis.call('HSET', key(study, 'running'), job, attempt .. ' ' .. lease .. ' ' .. now)
  redis.call('ZADD', key(study, 'leases'), now + lease, job)
end

-- Called at each sign of life. A long silence before it means that the workers were dead, asleep
-- or cut off, or that Redis was.
local function hear(study)
  local meta = key(study, 'meta')
  local heard = tonumber(redis.call('HGET', meta, 'heard') or now)
  if now - heard > STALL_SECONDS and redis.call('EXISTS', key(study, 'running')) == 1 then
    record(study, cjson.encode({kind = 'stalled', since = heard + BEAT_SECONDS}))
  end
  redis.call('HSET', meta, 'heard', now)
end

local function disown(study, job)
  redis.call('HDEL', key(study, 'running'), job)
  redis.call('ZREM', key(study, 'leases'), job)
end

local function requeue(study, job, cause, seen, detail)
  local attempt = tonumber((owner(study, job)))
  disown(study, job)
  if cause == 'silent' or cause == 'crashed' then
    redis.call('HINCRBY', key(study, 'crashes'), job, 1)
  end
  record(study, cjson.encode({
    kind = 'released', job = job, attempt = attempt, cause = cause, seen = seen, detail = detail
  }))
end

local function expire(study, before, cause)
  local ended = redis.call('ZRANGEBYSCORE', key(study, 'leases'), '-inf', before, 'WITHSCORES')
  for i = 1, #ended, 2 do
    local job, deadline = ended[i], ended[i + 1]
    local attempt, lease, beat = owner(study, job)
    if cause == 'silent' then redis.call('SADD', key(study, 'silent'), job .. ' ' .. attempt) end
    requeue(study, job, cause, tonumber(beat) or deadline - lease, '')
  end
end

-- The leader reaps four times a lease or more. If it could not, Redis was down or the machine
-- asleep, and the workers could not renew their leases either. Leases do not run meanwhile.
local function prolong(study)
  local meta, leases = key(study, 'meta'), key(study, 'leases')
  local unwatched = now - tonumber(redis.call('HGET', meta, 'reaped') or now)
  redis.call('HSET', meta, 'reaped', now)
  local held = redis.call('ZRANGE', leases, 0, -1, 'WITHSCORES')
  for i = 1, #held, 2 do
    local job, deadline = held[i], held[i + 1]
    local _, lease = owner(study, job)
    local lost = unwatched - math.max(lease / 3, BEAT_SECONDS)
    if lost > 0 then redis.call('ZADD', leases, math.min(deadline + lost, now + lease), job) end
  end
end

local function close(study, job, event)
  if redis.call('HDEL', key(study, 'open'), job) == 0 then return 0 end
  disown(study, job)
  redis.call('HDEL', key(study, 'attempts'), job)
  redis.call('SREM', key(study, 'held'), job)
  record(study, event)
  return 1
end

-- `subject` is a job, or for `submitted` and `amended` the study's name.
local function write(study, kind, subject, event)
  local meta = key(study, 'meta')
  if kind == 'finished' then return close(study, subject, event) end
  if kind == 'queued' then
    redis.call('HSET', key(study, 'open'), subject, event)
    redis.call('HDEL', key(study, 'crashes'), subject)
  elseif kind == 'stopping' then
    redis.call('HSET', meta, 'order', 'stop')
  else
    if kind == 'submitted' or kind == 'amended' then
      redis.call('HSET', 'coord:studies', study, subject)
      redis.call('ZADD', 'coord:order', now, study)
    elseif order(study) == 'end' or (kind == 'paused' and order(study) == 'pause') then
      return 0
    end
    if kind == 'submitted' then
      redis.call('HSET', meta, 'order', 'run', 'submitted', event)
      redis.call('SADD', 'coord:active', study)
    elseif kind ~= 'amended' then
      redis.call('HSET', meta, 'order', kind == 'paused' and 'pause' or 'end')
      redis.call('SREM', 'coord:active', study)
    end
    if kind == 'ended' then
      hear(study)
      for _, name in ipairs({'open', 'running', 'leases', 'silent', 'held'}) do
        redis.call('DEL', key(study, name))
      end
    end
    redis.call('HINCRBY', meta, 'revision', 1)
    wake()
  end
  record(study, event)
  return 1
end

local operations = {tell = write}

-- The journal keeps one entry, which tells its readers. The revision goes on counting, so that no
-- decision about the erased study fits the next one.
function operations.erase(study)
  if redis.call('HDEL', 'coord:studies', study) == 0 then return end
  redis.call('ZREM', 'coord:order', study)
  redis.call('SREM', 'coord:active', study)
  redis.call('HDEL', key(study, 'meta'), 'submitted')
  redis.call('HSET', key(study, 'meta'), 'order', 'end')
  for _, name in ipairs({'open', 'attempts', 'crashes', 'running', 'leases', 'silent', 'held'}) do
    redis.call('DEL', key(study, name))
  end
  local revision = redis.call('HINCRBY', key(study, 'meta'), 'revision', 1)
  local event = cjson.encode({kind = 'erased', revision = revision})
  redis.call('XADD', key(study, 'journal'), 'MAXLEN', 1, '*', 'v', FORMAT, 'e', event)
  wake()
end

-- A whole journal, of a study that has ended or has no job. Pairs of time and event follow.
function operations.restore(study, name, revisions, state, submitted)
  if redis.call('HSETNX', 'coord:studies', study, name) == 0 then return 0 end
  redis.call('ZADD', 'coord:order', now, study)
  redis.call('HINCRBY', key(study, 'meta'), 'revision', revisions)
  redis.call('HSET', key(study, 'meta'), 'order', state, 'submitted', submitted)
  for i = 7, #ARGV, 2 do
    redis.call('XADD', key(study, 'journal'), '*', 'v', FORMAT, 't', ARGV[i], 'e', ARGV[i + 1])
  end
  return 1
end

function operations.want(study, wanter, wanted)
  local wants = key(study, 'wants')
  if redis.call('HEXISTS', 'coord:studies', study) == 0 then
    redis.call('HDEL', wants, 'submit')
  elseif redis.call('EXISTS', wants) == 0 then
    redis.call('HSET', wants, 'submit', 1)  -- It was imported, or is older than grids.
  end
  redis.call('HSET', wants, wanter, wanted)
  if wanter ~= 'submit' then
    redis.call(wanted == '1' and 'SADD' or 'SREM', 'coord:grid:' .. wanter, study)
  end
end

function operations.remember(fingerprint, study)
  redis.call('HSET', 'coord:fingerprints', fingerprint, study)
end

function operations.decide(study, token, revision)
  if redis.call('GET', 'coord:leader') ~= token then return 'fenced' end
  if redis.call('HGET', key(study, 'meta'), 'revision') ~= revision then return 'stale' end
  for i = 5, #ARGV, 3 do write(study, ARGV[i], ARGV[i + 1], ARGV[i + 2]) end
  return 'ok'
end

-- `renew` is '1' from a coordinator that believes it leads. It may not win the lease back
-- unnoticed: another may have led in between.
function operations.lead(token, milliseconds, renew)
  local leader = redis.call('GET', 'coord:leader')
  if leader ~= token and (leader or renew == '1') then return 0 end
  redis.call('SET', 'coord:leader', token, 'PX', milliseconds)
  return 1
end

function operations.resign(token)
  if redis.call('GET', 'coord:leader') == token then redis.call('DEL', 'coord:leader') end
end

local function crashes(study, job)
  return tonumber(redis.call('HGET', key(study, 'crashes'), job) or 0)
end

local function is_held(study, job)
  return redis.call('SISMEMBER', key(study, 'held'), job) == 1
end

function operations.hold(study, token, job, holds)
  if redis.call('GET', 'coord:leader') ~= token then return 'fenced' end
  if redis.call('HEXISTS', key(study, 'open'), job) == 0 then return end
  redis.call(holds == '1' and 'SADD' or 'SREM', key(study, 'held'), job)
end

-- After a crash, the coordinator decides whether the job runs again, and whether alone. So a
-- claim that knows of fewer crashes than there were is out of date.
function operations.claim(study, job, started, lease, known_crashes)
  local queued = redis.call('HGET', key(study, 'open'), job)
  if not queued or owner(study, job) or is_held(study, job) then return nil end
  if known_crashes and tonumber(known_crashes) < crashes(study, job) then return nil end
  local is_of_final_stage = string.sub(job, 1, #FINAL) == FINAL
  local may_start = order(study) == 'run' or (order(study) == 'stop' and is_of_final_stage)
  if not may_start then return nil end
  local attempt = redis.call('HINCRBY', key(study, 'attempts'), job, 1)
  hear(study)
  renew(study, job, attempt, lease)
  started = cjson.decode(started)
  started.attempt = attempt
  record(study, cjson.encode(started))
  return {attempt, queued}
end

function operations.beat(study, job, attempt)
  local current, lease = owner(study, job)
  if current ~= attempt then return 'lost' end
  hear(study)
  renew(study, job, attempt, lease)
  if order(study) == 'run' and is_held(study, job) then return 'pause' end
  return order(study)
end

-- The first result counts, whichever attempt brings it. An error counts only from the owner.
function operations.finish(study, job, attempt, has_result, event)
  if has_result ~= '1' and owner(study, job) ~= attempt then return 0 end
  hear(study)
  return close(study, job, event)
end

function operations.release(study, job, attempt, cause, detail)
  if owner(study, job) ~= attempt then return end
  hear(study)
  requeue(study, job, cause, now, detail)
end

function operations.excuse(study, job, attempt)
  if redis.call('SREM', key(study, 'silent'), job .. ' ' .. attempt) == 0 then return end
  if crashes(study, job) == 0 then return end
  redis.call('HINCRBY', key(study, 'crashes'), job, -1)
  record(study, cjson.encode({kind = 'excused', job = job}))
end

function operations.reap(study)
  if redis.call('EXISTS', key(study, 'leases')) == 0 then return end
  prolong(study)
  expire(study, now, 'silent')
end

function operations.announce(worker, description, lease)
  if redis.call('HSET', 'coord:workers', worker, description) == 1 then wake() end
  redis.call('ZADD', 'coord:workers:until', now + lease, worker)
end

function operations.leave(worker)
  redis.call('HDEL', 'coord:workers', worker)
  redis.call('ZREM', 'coord:workers:until', worker)
end

function operations.workers()
  for _, worker in ipairs(redis.call('ZRANGEBYSCORE', 'coord:workers:until', '-inf', now)) do
    operations.leave(worker)
  end
  return redis.call('HVALS', 'coord:workers')
end

-- `name` is `quotas` or `reserved`.
function operations.rule(name, subject, value)
  if value == '' then
    redis.call('HDEL', 'coord:' .. name, subject)
  else
    redis.call('HSET', 'coord:' .. name, subject, value)
  end
  wake()
end

function operations.nameserver(address)
  redis.call('SET', 'coord:nameserver', address)
end

function operations.register(name, uri)
  if uri == '' then return redis.call('HDEL', 'coord:nameserver:names', name) end
  redis.call('HSET', 'coord:nameserver:names', name, uri)
end

-- The local stack has just started, so whatever Redis remembers as alive is dead.
function operations.recover(boot)
  if redis.call('GET', 'coord:boot') == boot then return end
  redis.call('SET', 'coord:boot', boot)
  redis.call('DEL', 'coord:leader', 'coord:workers', 'coord:workers:until')
  for _, study in ipairs(redis.call('HKEYS', 'coord:studies')) do
    expire(study, '+inf', 'returned')
    write(study, 'paused', '', '{"kind":"paused"}')
  end
  for _, name in ipairs(redis.call('KEYS', 'coord:celery:*')) do redis.call('DEL', name) end
end

return operations[ARGV[1]](unpack(ARGV, 2, math.min(#ARGV, 6)))
