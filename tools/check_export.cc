// Usage: check_export SAVED_MODEL INPUT_TENSOR OUTPUT_TENSOR PHOTO...
// Loads a SavedModel through libtensorflow, as TF Serving does, and prints every style's caption.

#include <tensorflow/c/c_api.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

namespace {

void Check(TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  std::cerr << TF_Message(status) << "\n";
  std::exit(1);
}

TF_Output FindTensor(TF_Graph* graph, const std::string& name) {
  const size_t colon = name.rfind(':');
  return {TF_GraphOperationByName(graph, name.substr(0, colon).c_str()),
          std::stoi(name.substr(colon + 1))};
}

TF_Tensor* ReadFiles(char** paths, int64_t count) {
  TF_Tensor* tensor = TF_AllocateTensor(TF_STRING, &count, 1, count * sizeof(TF_TString));
  auto* strings = static_cast<TF_TString*>(TF_TensorData(tensor));
  for (int64_t i = 0; i < count; ++i) {
    std::ifstream file(paths[i], std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    TF_StringInit(&strings[i]);
    TF_StringCopy(&strings[i], bytes.data(), bytes.size());
  }
  return tensor;
}

}  // namespace

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), nullptr, argv[1], &tag,
                                                     1, graph, nullptr, status);
  Check(status);

  TF_Output input = FindTensor(graph, argv[2]), output = FindTensor(graph, argv[3]);
  TF_Tensor *photos = ReadFiles(argv + 4, argc - 4), *captions = nullptr;
  TF_SessionRun(session, nullptr, &input, &photos, 1, &output, &captions, 1, nullptr, 0, nullptr,
                status);
  Check(status);

  auto* texts = static_cast<TF_TString*>(TF_TensorData(captions));
  for (int64_t i = 0; i < TF_TensorElementCount(captions); ++i) {
    std::cout.write(TF_StringGetDataPointer(&texts[i]), TF_StringGetSize(&texts[i])) << "\n";
  }
}
