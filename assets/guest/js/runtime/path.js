// `node:path`, in which a relative path starts at the event's `cwd`.

import { createPath } from "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x/path";

export default createPath({
  initialCwd: () => __hookcage.eventField("cwd", "the folder at which a relative path starts"),
  getEnvironment: () => [],
});
