// The state, as README.md describes it. Integers beyond 2^53 are bigints once parsed.

type Num = number | bigint;
type Value = null | boolean | Num | string | Value[] | Fields;
interface Fields {
  [name: string]: Value;
}

type Bounds = [low: Num | null, high: Num | null];
type Bucket = [low: Num | null, high: Num | null, count: Num];

interface State {
  live: boolean;
  ended: boolean;
  duration: number;
  sources: Start[];
  events: Num;
  lost: Num;
  overhead?: number;
  throttled: { probe: string; off: boolean; times: number }[];
  notices: Notice[];
  gaps: string[];
  maps: MapState[];
  flames: FlameState[];
  series: Series[];
  runs: { run: number; source?: string; values: Fields }[];
  recent: EventRecord[];
  earlier: Num;
  slowest: EventRecord[][];
  compare?: Comparison;
}

interface Start {
  source?: string;
  version?: string;
  time?: string;
  argv?: Value[];
  targets?: Fields[];
  host?: Fields;
  dump?: Fields;
}

interface Notice {
  event: "lost" | "throttle";
  ts: number;
  source?: string;
  count?: Num;
  reason?: string;
  probe?: string;
  armed?: boolean;
}

interface MapState {
  name: string;
  kind: string;
  entries: Entry[];
  omitted?: Num;
  watched?: number;
  partial?: boolean;
  by?: string;
  heat?: Heat[];
}

interface Entry {
  key: Value[];
  value: unknown;
}
interface Mean {
  sum: Num;
  count: Num;
}
interface Latency {
  calls: Num;
  errors: Num;
  sum: Num;
  max: Num;
  p50: Num;
  p90: Num;
  p99: Num;
  buckets: Bucket[];
}
interface Heat {
  key: Value[] | null;
  start: number;
  step: number;
  rows: Bounds[];
  columns: Num[][];
}

interface FlameState {
  name: string;
  unit: string;
  names: string[];
  kernel: number[];
  nodes: [parent: number, name: number, ...weights: Num[]][];
  functions: [name: number | string, first: Num, second: Num][];
}

interface Series {
  name: string;
  source?: string;
  run?: number;
  count: Num;
  latest: Num;
  points: [number, Num][];
}

interface Measure {
  value: Num;
  count: Num;
  spread?: Num;
}
interface Result {
  name: string;
  unit: string;
  before: Measure | null;
  after: Measure | null;
  change: number | null;
  verdict: "higher" | "lower" | "same" | "unknown";
}
interface Setting {
  name: string;
  before: string | null;
  after: string | null;
}
interface Comparison {
  names: string[];
  lost: Num;
  gaps: string[];
  results: Result[];
  configuration: Setting[];
  flames: FlameState[];
}

interface EventRecord {
  event: string;
  ts: number;
  source?: string;
  pid?: number;
  tid?: number;
  goid?: Num;
  id?: Num;
  depth?: number;
  fn?: string;
  name?: string;
  probe?: string;
  file?: string;
  line?: number;
  text?: Value;
  args?: Value;
  show?: Value;
  vars?: Value;
  values?: Value;
  info?: Value;
  ret?: Value;
  ns?: Num | null;
  exit?: string;
  error?: boolean;
  errno?: string | null;
  signal?: string;
  status?: number;
  run?: number;
  inlined?: boolean;
  stack?: { fn: string; file?: string; line?: number; inlined?: boolean }[];
  stack_cut?: boolean;
}

type Child = Node | string;
interface View<Data> {
  element: HTMLElement;
  update(data: Data, state: State): void;
}
type Tip = { title: string; rows: [string, string][] };
