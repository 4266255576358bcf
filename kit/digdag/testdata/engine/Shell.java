package junban;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.inject.multibindings.Multibinder;
import io.digdag.client.config.Config;
import io.digdag.spi.*;
import io.digdag.util.BaseOperator;
import io.digdag.util.UserSecretTemplate;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.*;

/**
 * Stands in for the sh> operator of Digdag 0.10: it writes the command to a file, gives that to /bin/sh with the
 * task's variables in the environment, and leaves the input open. Output is added to a file named after the task.
 */
public class Shell implements io.digdag.core.Extension, OperatorFactory {
    @Override public List<com.google.inject.Module> getModules() {
        return Collections.singletonList(binder -> {
            Multibinder.newSetBinder(binder, OperatorFactory.class).addBinding().toInstance(this);
            binder.bind(CommandExecutor.class).toInstance((project, request, process) -> process.start()); // the engine wants one
        });
    }

    @Override public String getType() { return "sh"; }

    @Override public Operator newOperator(OperatorContext operatorContext) {
        return new BaseOperator(operatorContext) {
            @Override public TaskResult runTask() {
                Config variables = request.getConfig().mergeDefault(request.getConfig().getNestedOrGetEmpty("sh"));
                String script = UserSecretTemplate.of(variables.get("_command", String.class)).format(context.getSecrets());
                ProcessBuilder process = new ProcessBuilder(variables.has("shell") ? variables.getList("shell", String.class) : new ArrayList<>(Arrays.asList("/bin/sh")));
                for (String name : variables.getKeys()) {
                    JsonNode value = variables.get(name, JsonNode.class);
                    if (name.matches("[A-Za-z_]\\w*")) {
                        process.environment().put(name, value.isTextual() ? value.asText() : value.toString());
                    }
                }
                File output = new File(System.getProperty("junban.output"), request.getTaskName());
                process.directory(workspace.getPath().toFile()).redirectErrorStream(true).redirectOutput(ProcessBuilder.Redirect.appendTo(output));
                try {
                    process.command().add(workspace.createTempFile("runner", ".sh"));
                    Files.write(workspace.getPath(process.command().get(process.command().size() - 1)), script.getBytes(StandardCharsets.UTF_8));
                    int status = process.start().waitFor();
                    if (status != 0) {
                        throw new IllegalStateException("exit status " + status);
                    }
                } catch (java.io.IOException | InterruptedException e) {
                    throw new IllegalStateException(e);
                }
                return TaskResult.empty(request);
            }
        };
    }
}
