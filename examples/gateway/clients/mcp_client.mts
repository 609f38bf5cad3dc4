// The TypeScript MCP SDK, calling a tool. MCP_URL says where the server is.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const headers = { Authorization: `Bearer ${process.env.MCP_TOKEN}` };
const client = new Client({ name: "support", version: "1.0.0" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(process.env.MCP_URL!), { requestInit: { headers } }),
);

const [order, usd] = process.argv.slice(2);
const result = await client.callTool(
  { name: "pay_back", arguments: { order, usd: Number(usd) } },
  undefined,
  { onprogress: ({ message }) => console.log(message) },
);
console.log(JSON.stringify(result.content));
await client.close();
