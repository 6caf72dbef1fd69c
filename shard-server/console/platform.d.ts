// JSON's access to source text, which browsers have and TypeScript's library lacks.
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): any;
  rawJSON(text: string): object;
  isRawJSON(value: unknown): boolean;
}
