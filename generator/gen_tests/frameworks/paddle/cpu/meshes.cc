// What distributed tensors need and Paddle's CPU build lacks. Paddle calls these from C++, where no Python patch can
// come between, so `redirect` points its libraries' calls here. meshes.py compiles and loads this file.

#include <dlfcn.h>
#include <link.h>

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "paddle/common/enforce.h"  // Any other exception than Paddle's own aborts the process.
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/device_context.h"
#include "paddle/phi/core/distributed/comm_context.h"

namespace phi::distributed {
// The wheel has its header, but not gloo's, which that one includes.
struct GlooCommContext : CommContext {
  void AllGather(DenseTensor* out, const DenseTensor& in, uint32_t tag);
  void AllReduce(DenseTensor* out, const DenseTensor& in, int reduction, uint32_t tag);
  void Barrier();
  void Send(const DenseTensor& in, int peer, uint32_t tag);
  void Recv(DenseTensor* out, int peer, uint32_t tag);
};
CommContext* CreateOrGetCommContext(const DeviceContext& context, const std::vector<int64_t>& ranks);
}  // namespace phi::distributed

namespace {

using phi::DataType;
using phi::DenseTensor;
using phi::DeviceContext;
using Group = phi::distributed::GlooCommContext;

constexpr int kSum = 0;
constexpr int kShapeLength = phi::DDim::kMaxRank + 1;  // The number of axes comes first.

// A reshard puts its group into the context before it calls. An operator of the same name does not, and would use
// whichever group was there last, so for those the kernels stay missing.
Group& group_for(const DeviceContext& context, void* caller, const char* kernel) {
  static std::mutex mutex;
  static std::map<void*, bool> is_reshard;
  std::lock_guard<std::mutex> lock(mutex);
  if (!is_reshard.count(caller)) {
    Dl_info info{};
    dladdr(static_cast<char*>(caller) - 1, &info);
    is_reshard[caller] = info.dli_sname && std::strstr(info.dli_sname, "Reshard");
  }
  if (!is_reshard[caller]) {
    PADDLE_THROW(common::errors::Unimplemented("Unimplemented cpu kernel for %s.", kernel));
  }
  return *static_cast<Group*>(context.GetCommContext());
}

char* allocate(const DeviceContext& context, DenseTensor* tensor, const phi::DDim& shape, DataType dtype) {
  tensor->Resize(shape);
  return static_cast<char*>(context.Alloc(tensor, dtype));
}

size_t bytes_of(const DenseTensor& tensor) { return tensor.numel() * phi::SizeOf(tensor.dtype()); }

void expect_equal_parts(const DenseTensor& tensor, int parts) {
  if (tensor.dims().size() == 0 || tensor.dims()[0] % parts) {
    PADDLE_THROW(common::errors::InvalidArgument("the tensor's rows do not split into %d equal parts", parts));
  }
}

// Paddle's takes the first plug-in device without looking whether there is one.
phi::Place default_place() { return phi::CPUPlace(); }

// gloo lets a rank go on once its own connections stand. If it then ends, a peer that is still connecting fails.
// With NCCL, all return together.
phi::distributed::CommContext* group_of(const DeviceContext& context, const std::vector<int64_t>& ranks) {
  static std::mutex mutex;
  static std::set<void*> formed;
  auto* group = static_cast<Group*>(phi::distributed::CreateOrGetCommContext(context, ranks));
  std::unique_lock<std::mutex> lock(mutex);
  const bool is_new = formed.insert(group).second;
  lock.unlock();
  if (is_new) group->Barrier();
  return group;
}

// Paddle's default for NCCL. gloo gives up after 30 s, which one stage of a pipeline can take on a few cores.
std::chrono::milliseconds nccl_timeout(const void* /* gloo's context */) { return std::chrono::minutes(30); }

void send(const DeviceContext& context, const DenseTensor& x, int peer, bool with_shape) {
  Group& group = group_for(context, __builtin_return_address(0), "p_send");
  if (with_shape) {
    DenseTensor message;
    auto* shape = reinterpret_cast<int64_t*>(allocate(context, &message, {kShapeLength}, DataType::INT64));
    for (int axis = 0; axis < phi::DDim::kMaxRank; ++axis) shape[axis + 1] = axis < x.dims().size() ? x.dims()[axis] : 0;
    shape[0] = x.dims().size();
    group.Send(message, peer, 0);
  }
  if (x.numel()) group.Send(x, peer, 0);
}

void receive(const DeviceContext& context, int peer, DataType dtype, const std::vector<int>& known_shape,
             bool with_shape, DenseTensor* out) {
  Group& group = group_for(context, __builtin_return_address(0), "p_recv");
  phi::DDim dims = common::make_ddim(known_shape);
  if (with_shape) {
    DenseTensor message;
    auto* shape = reinterpret_cast<int64_t*>(allocate(context, &message, {kShapeLength}, DataType::INT64));
    group.Recv(&message, peer, 0);
    dims = phi::DDim(shape + 1, shape[0]);
  }
  allocate(context, out, dims, dtype);
  if (out->numel()) group.Recv(out, peer, 0);
}

void reduce_scatter(const DeviceContext& context, const DenseTensor& x, int ranks, DenseTensor* out) {
  Group& group = group_for(context, __builtin_return_address(0), "reduce_scatter");
  expect_equal_parts(x, ranks);
  phi::DDim own_shape = x.dims();
  own_shape[0] /= ranks;
  char* own = allocate(context, out, own_shape, x.dtype());
  if (!x.numel()) return;
  DenseTensor total;
  const char* parts = allocate(context, &total, x.dims(), x.dtype());
  group.AllReduce(&total, x, kSum, 0);
  std::memcpy(own, parts + group.GetRank() * bytes_of(*out), bytes_of(*out));
}

void all_to_all(const DeviceContext& context, const DenseTensor& x, DenseTensor* out) {
  Group& group = group_for(context, __builtin_return_address(0), "all_to_all");
  const int ranks = group.GetSize();
  expect_equal_parts(x, ranks);
  char* own = allocate(context, out, x.dims(), x.dtype());
  if (!x.numel()) return;
  DenseTensor gathered;
  const char* everyones = allocate(context, &gathered, {ranks * x.numel()}, x.dtype());
  group.AllGather(&gathered, x, 0);
  const size_t part = bytes_of(x) / ranks;
  for (int rank = 0; rank < ranks; ++rank) {
    std::memcpy(own + rank * part, everyones + (rank * ranks + group.GetRank()) * part, part);
  }
}

// By their whole mangled names, so that a function whose parameters have changed is not taken.
std::map<std::string, void*> stand_ins(bool is_simulated) {
  std::map<std::string, void*> all = {
      {"_ZN3phi11distributed15GetDefaultPlaceEv", (void*)default_place},
      {"_ZN3phi11distributed22CreateOrGetCommContextERKNS_13DeviceContextERKSt6vectorIlSaIlEE", (void*)group_of},
  };
  if (is_simulated) all["_ZNK4gloo7Context10getTimeoutEv"] = (void*)nccl_timeout;
  for (char type : std::string("bahsilfd")) {  // bool, the integers, float and double
    const std::string on_cpu = std::string("I") + type + "NS_10CPUContextEEEvRKT0_";
    all["_ZN3phi11PSendKernel" + on_cpu + "RKNS_11DenseTensorEib"] = (void*)send;
    all["_ZN3phi11PRecvKernel" + on_cpu + "iNS_8DataTypeERKSt6vectorIiSaIiEEbPNS_11DenseTensorE"] = (void*)receive;
    all["_ZN3phi19ReduceScatterKernel" + on_cpu + "RKNS_11DenseTensorEiPS5_"] = (void*)reduce_scatter;
    all["_ZN3phi14AllToAllKernel" + on_cpu + "RKNS_11DenseTensorEPS5_"] = (void*)all_to_all;
  }
  return all;
}

}  // namespace

// Rewrites a loaded library's table of calls. Returns how many entries it changed, or -1 if the table is read-only.
extern "C" int redirect(void* library, bool is_simulated) {
  link_map* loaded = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &loaded)) return -1;
  std::map<ElfW(Sxword), ElfW(Addr)> dynamic;
  for (const ElfW(Dyn)* entry = loaded->l_ld; entry->d_tag != DT_NULL; ++entry) dynamic[entry->d_tag] = entry->d_un.d_ptr;
  if (dynamic.count(DT_BIND_NOW) || dynamic[DT_FLAGS] & DF_BIND_NOW || dynamic[DT_FLAGS_1] & DF_1_NOW) return -1;
  if (dynamic[DT_PLTREL] != DT_RELA) return -1;
  const auto* calls = reinterpret_cast<const ElfW(Rela)*>(dynamic[DT_JMPREL]);
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(dynamic[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(dynamic[DT_STRTAB]);
  const auto ours = stand_ins(is_simulated);
  int changed = 0;
  for (size_t index = 0; index < dynamic[DT_PLTRELSZ] / sizeof *calls; ++index) {
    const auto found = ours.find(names + symbols[ELF64_R_SYM(calls[index].r_info)].st_name);
    if (found != ours.end()) {
      *reinterpret_cast<void**>(loaded->l_addr + calls[index].r_offset) = found->second;
      ++changed;
    }
  }
  return changed;
}
