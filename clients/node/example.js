// Streams three invented accounts through a server: node example.js [HOST:PORT]
import { classify, connect } from "fieldmark-client";

const client = connect(`http://${process.argv[2] ?? "127.0.0.1:50051"}`);
const accounts = [
  { id: "1", name: "Oak Street Bakery", description: "Order our cakes online" },
  { id: "2", name: "Maria Quill" },
  { id: "3" },
];
for await (const result of classify(client, accounts)) {
  const { label, reason } = result.predictions.role;
  console.log(result.id, label || `no label: ${reason}`);
}
