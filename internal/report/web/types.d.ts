// What timeline.go writes into the page. Times are seconds on the run's clock.

interface Timeline {
  end: number;
  /** The moment that the account turns on, and the span of its deciding steps. */
  cause?: { at: number; from: number; until: number };
  violations: Violation[];
  faults: Fault[];
  /** Each node's roles in order, from node 1. */
  roles: RoleSpan[][];
  clients: Client[];
  plots: Plots;
  /** In order of time. */
  logs: LogLine[];
}

interface Span { at: number; until: number }
interface Violation { at: number; rule: string; message: string; proof: ProofStep[] }
interface ProofStep extends Span { client: number; node: number; text: string }
interface Fault extends Span { kind: string; nodes: number[]; text: string; tookEffect: boolean; writesDown: number }
interface RoleSpan extends Span { role: string; epoch: number }
interface Client { id: number; label: string; marks: Mark[] }
interface Mark extends Span { kind: "ok" | "refused" | "unknown" | "event" | "output" | "act" | "session"; node: number; text: string }
interface LogLine { at: number; node: number; text: string; deciding?: boolean }

/** One value for each `step` seconds: rates per second, and latencies in seconds, zero where nothing was answered. */
interface Plots { step: number; reads: number[]; writes: number[]; median: number[]; p99: number[]; refused: number[]; unknown: number[] }

/** One horizontal strip of the timeline, with a canvas of its own. */
interface Band {
  name: string;
  height: number;
  draw(pen: Pen): void;
  /** What is at a time and a height, give or take `slack` seconds. */
  describe(time: number, y: number, slack: number): string | undefined;
}

// TypeScript 4.8 predates this part of the platform.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "gzip");
}
